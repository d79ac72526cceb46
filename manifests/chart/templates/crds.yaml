{{- if .Values.crds.enabled }}
{{ .Files.Get "generated/crds.yaml" }}
{{- if .Values.scaleSets.enabled }}
{{ .Files.Get "generated/scale-sets-crd.yaml" }}
{{- end }}
{{- end }}
