{{- define "paddock.fullname" -}}
{{- $name := default "paddock" .Values.nameOverride -}}
{{- $joined := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- default $joined .Values.fullnameOverride | trunc 45 | trimSuffix "-" -}}
{{- end -}}

{{- define "paddock.selectorLabels" -}}
app.kubernetes.io/name: paddock
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "paddock.labels" -}}
{{ include "paddock.selectorLabels" . }}
{{- with .Values.labels }}
{{ toYaml . }}
{{- end }}
{{- end -}}

{{/* The name, namespace and labels of an object. Takes the root and a suffix for the name. */}}
{{- define "paddock.metadata" -}}
{{- $root := first . -}}
name: {{ include "paddock.fullname" $root }}{{ last . }}
namespace: {{ $root.Release.Namespace }}
labels:
  {{- include "paddock.labels" $root | nindent 2 }}
{{- end -}}

{{- define "paddock.clusterMetadata" -}}
{{- $root := first . -}}
name: {{ include "paddock.fullname" $root }}{{ last . }}
labels:
  {{- include "paddock.labels" $root | nindent 2 }}
{{- end -}}

{{- define "paddock.serviceAccount" -}}
{{- default (include "paddock.fullname" .) .Values.serviceAccount.name -}}
{{- end -}}

{{/* The namespaces that the installation is limited to, as JSON. */}}
{{- define "paddock.namespaces" -}}
{{- $namespaces := .Values.scope.namespaces -}}
{{- if .Values.scope.singleNamespace -}}
{{- $namespaces = append $namespaces (default .Release.Namespace .Values.scope.watchNamespace) -}}
{{- end -}}
{{- uniq $namespaces | toJson -}}
{{- end -}}

{{/* One of supplied, cert-manager and self-managed. */}}
{{- define "paddock.certificateMode" -}}
{{- if .Values.admissionWebHooks.existingSecret -}}supplied{{- else if .Values.certManagerEnabled -}}cert-manager{{- else -}}self-managed{{- end -}}
{{- end -}}

{{- define "paddock.servingSecret" -}}
{{- default (printf "%s-serving-cert" (include "paddock.fullname" .)) .Values.admissionWebHooks.existingSecret -}}
{{- end -}}

{{- define "paddock.dnsNames" -}}
{{- $service := printf "%s.%s.svc" (include "paddock.fullname" .) .Release.Namespace -}}
{{- printf "%s,%s.%s" $service $service .Values.clusterDomain -}}
{{- end -}}

{{- define "paddock.cacheHost" -}}
{{- printf "%s-cache.%s.svc.%s" (include "paddock.fullname" .) .Release.Namespace .Values.clusterDomain -}}
{{- end -}}

{{- define "paddock.cacheSecret" -}}
{{- default (printf "%s-cache-cert" (include "paddock.fullname" .)) .Values.cache.existingSecret -}}
{{- end -}}

{{- define "paddock.webhookPort" -}}
{{- default (ternary 9443 10250 .Values.hostNetwork) .Values.webhookPort -}}
{{- end -}}

{{/* Helm reads a large number as a float, which would print with an exponent. */}}
{{- define "paddock.text" -}}
{{- if kindIs "float64" . -}}{{ int64 . }}{{- else -}}{{ . }}{{- end -}}
{{- end -}}
