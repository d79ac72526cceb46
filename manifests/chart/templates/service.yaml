apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list . "") | nindent 2 }}
    # For "paddock uninstall".
    actions.summerwind.dev/runners: {{ .Values.optInValue | quote }}
  {{- with .Values.metrics.serviceAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  selector:
    {{- include "paddock.selectorLabels" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
