apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list . "") | nindent 2 }}
spec:
  selector:
    {{- include "paddock.selectorLabels" . | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
    - {name: metrics, port: {{ .Values.metrics.port }}, targetPort: metrics}
