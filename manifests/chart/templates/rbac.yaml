{{/* A role and its binding to the operator. Takes the root, a suffix for the name, the rules, and a namespace or "". */}}
{{- define "paddock.grant" -}}
{{- $root := index . 0 }}{{ $suffix := index . 1 }}{{ $namespace := index . 3 }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- include "paddock.clusterMetadata" (list $root $suffix) | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
rules:
  {{- index . 2 | toYaml | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- include "paddock.clusterMetadata" (list $root $suffix) | nindent 2 }}
  {{- with $namespace }}
  namespace: {{ . }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ include "paddock.fullname" $root }}{{ $suffix }}}
subjects:
  - {kind: ServiceAccount, name: {{ include "paddock.serviceAccount" $root }}, namespace: {{ $root.Release.Namespace }}}
{{- end -}}

{{- if .Values.serviceAccount.create }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ include "paddock.serviceAccount" . }}
  namespace: {{ .Release.Namespace }}
  labels:
    {{- include "paddock.labels" . | nindent 4 }}
  {{- with .Values.serviceAccount.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{- $rules := .Files.Get "generated/rules.yaml" | fromYaml }}
{{- $cluster := $rules.cluster }}
{{- $own := get $rules "own-namespace" }}
{{- if .Values.metrics.secure }}
{{- $cluster = concat $cluster $rules.metrics }}
{{- end }}
{{- if eq (include "paddock.certificateMode" .) "self-managed" }}
{{- $configurations := list "mutatingwebhookconfigurations" "validatingwebhookconfigurations" }}
{{- $group := list "admissionregistration.k8s.io" }}
{{- $own = concat $own (list
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "list" "watch"))
  (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "update") "resourceNames" (list (include "paddock.servingSecret" .)))) }}
{{- include "paddock.grant" (list . "-ca-injection" (list
  (dict "apiGroups" $group "resources" $configurations "verbs" (list "get" "list" "watch"))
  (dict "apiGroups" $group "resources" $configurations "verbs" (list "update") "resourceNames" (list (include "paddock.fullname" .)))) "") }}
{{- end }}
{{- if and (eq (include "paddock.certificateMode" .) "cert-manager") (eq (toString .Values.certManager.issuerRef.kind) "ClusterIssuer") }}
{{- $cluster = append $cluster (dict "apiGroups" (list "cert-manager.io") "resources" (list "clusterissuers") "verbs" (list "get") "resourceNames" (list .Values.certManager.issuerRef.name)) }}
{{- end }}
{{- include "paddock.grant" (list . "-cluster" $cluster "") }}
{{- include "paddock.grant" (list . "-own-namespace" $own .Release.Namespace) }}

{{- if .Values.scaleSets.enabled }}
{{- include "paddock.grant" (list . "-scale-sets-cluster" (get $rules "scale-sets-cluster") "") }}
{{- end }}

{{- $grants := .Values.rbac.allowGrantingKubernetesContainerModePermissions }}
{{- range include "paddock.namespaces" . | fromJsonArray | default (list "") }}
{{- include "paddock.grant" (list $ "-runners" $rules.runners .) }}
{{- if $.Values.scaleSets.enabled }}
{{- include "paddock.grant" (list $ "-scale-sets" (get $rules "scale-sets") .) }}
{{- end }}
{{- if or $grants $.Values.runner.statusUpdateHook.enabled }}
{{- include "paddock.grant" (list $ "-accounts" (concat $rules.accounts (ternary $rules.hooks list $grants)) .) }}
{{- end }}
{{- end }}
