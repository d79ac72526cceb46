{{- $metrics := .Values.metrics }}
{{- if $metrics.serviceMonitor.enable }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  {{- include "paddock.metadata" (list . "") | nindent 2 }}
    {{- with $metrics.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels:
      {{- include "paddock.selectorLabels" . | nindent 6 }}
  endpoints:
    - port: metrics
      interval: {{ $metrics.serviceMonitor.interval }}
      {{- with $metrics.serviceMonitor.timeout }}
      scrapeTimeout: {{ . }}
      {{- end }}
      # The namespace label of a series is the pool's, not the operator's.
      honorLabels: true
      {{- if $metrics.secure }}
      scheme: https
      bearerTokenFile: /var/run/secrets/kubernetes.io/serviceaccount/token
      tlsConfig:
        serverName: {{ include "paddock.dnsNames" . | splitList "," | first }}
        ca:
          secret: {name: {{ include "paddock.servingSecret" . }}, key: ca.crt}
      {{- end }}
{{- end }}
{{- if $metrics.prometheusRule.enable }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "paddock.metadata" (list . "") | nindent 2 }}
    {{- with $metrics.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  {{- $wait := int (default 30 $metrics.prometheusRule.waitObjectiveSeconds) }}
  {{- $rules := .Files.Get "monitoring/alerts.yaml" | replace "le=~\"30(" (printf "le=~\"%d(" $wait) }}
  {{- $rules | replace " 30 s" (printf " %d s" $wait) | trim | nindent 2 }}
{{- end }}
{{- if $metrics.dashboard.enable }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "paddock.metadata" (list . "-dashboard") | nindent 2 }}
    {{- with $metrics.dashboard.labels }}{{ toYaml . | nindent 4 }}{{ end }}
data:
  paddock.json: |
    {{- .Files.Get "monitoring/dashboard.json" | trim | nindent 4 }}
{{- end }}
