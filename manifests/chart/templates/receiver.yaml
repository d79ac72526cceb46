{{- with .Values.githubWebhookServer }}
{{- if .enabled }}
apiVersion: v1
kind: Service
metadata:
  {{- include "paddock.metadata" (list $ "-receiver") | nindent 2 }}
  {{- with .service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .service.type }}
  selector:
    {{- include "paddock.selectorLabels" $ | nindent 4 }}
  ports:
    - {name: http, port: {{ .service.port }}, targetPort: receiver}
{{- if .ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "paddock.metadata" (list $ "-receiver") | nindent 2 }}
  {{- with .ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .ingress.ingressClassName }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with .ingress.tls }}
  tls:
    {{- toYaml . | nindent 4 }}
  {{- end }}
  rules:
    {{- range required "githubWebhookServer.ingress.hosts needs an item such as {host: hooks.example.com}" (.ingress.hosts | default nil) }}
    - host: {{ .host | quote }}
      http:
        paths:
          {{- range default (list dict) .paths }}
          - path: {{ default "/" .path | quote }}
            pathType: {{ default "Prefix" .pathType }}
            backend:
              service:
                name: {{ include "paddock.fullname" $ }}-receiver
                port: {name: http}
          {{- end }}
    {{- end }}
{{- end }}
{{- if .secret.create }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .secret.name | quote }}
  namespace: {{ $.Release.Namespace }}
data:
  github_webhook_secret_token: {{ required "githubWebhookServer.secret.create needs github_webhook_secret_token" .secret.github_webhook_secret_token | b64enc }}
{{- end }}
{{- end }}
{{- end }}
