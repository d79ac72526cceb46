{{- if .Values.crds.enabled }}
{{ .Files.Get "generated/crds.yaml" }}
{{- end }}
