{{- with .Values.githubWebhookServer }}
{{- if .enabled }}
{{- $ports := default (list (dict "name" "http" "port" .service.port)) .service.ports }}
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
    {{- range $ports }}
    - {{ merge (dict "targetPort" "receiver") . | toJson }}
    {{- end }}
  {{- with .service.loadBalancerSourceRanges }}
  loadBalancerSourceRanges: {{ toJson . }}
  {{- end }}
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
    - host: {{ default "" .host | quote }}
      http:
        paths:
          {{- with .extraPaths }}
          {{- toYaml . | nindent 10 }}
          {{- end }}
          {{- range default (list dict) .paths }}
          - path: {{ default "/" .path | quote }}
            pathType: {{ default "Prefix" .pathType }}
            backend:
              service:
                name: {{ include "paddock.fullname" $ }}-receiver
                port: {{ with (first $ports).name }}{name: {{ quote . }}}{{ else }}{number: {{ (first $ports).port }}}{{ end }}
          {{- end }}
    {{- end }}
{{- end }}
{{- if and .secret.create .secret.github_webhook_secret_token }}
---
apiVersion: v1
kind: Secret
metadata:
  name: {{ .secret.name | quote }}
  namespace: {{ $.Release.Namespace }}
data:
  github_webhook_secret_token: {{ include "paddock.text" .secret.github_webhook_secret_token | b64enc }}
{{- end }}
{{- end }}
{{- end }}
