{{- if and .Values.authSecret.enabled .Values.authSecret.create }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Values.authSecret.name | quote }}
  namespace: {{ .Release.Namespace }}
  {{- with .Values.authSecret.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  {{- range $key, $value := .Values.authSecret }}
  {{- if and (hasPrefix "github_" $key) $value }}
  {{ $key }}: {{ include "paddock.text" $value | b64enc }}
  {{- end }}
  {{- end }}
{{- end }}
