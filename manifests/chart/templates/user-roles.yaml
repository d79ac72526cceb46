{{- if .Values.rbac.aggregate }}
{{- $kinds := list "runnersets" "runners" "runnerreplicasets" "runnerdeployments" "horizontalrunnerautoscalers" }}
{{- $resources := concat $kinds (list "runnersets/scale" "runnerreplicasets/scale" "runnerdeployments/scale") }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-view") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [actions.summerwind.dev]
    resources: {{ toJson $resources }}
    verbs: [get, list, watch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-edit") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
rules:
  - apiGroups: [actions.summerwind.dev]
    resources: {{ toJson $resources }}
    verbs: [create, update, patch, delete, deletecollection]
{{- if .Values.scaleSets.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-scale-sets-view") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [actions.github.com], resources: [autoscalingrunnersets], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-scale-sets-edit") | nindent 2 }}
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [actions.github.com], resources: [autoscalingrunnersets], verbs: [create, update, patch, delete, deletecollection]}
{{- end }}
{{- end }}
{{- if .Values.metrics.secure }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-metrics-reader") | nindent 2 }}
rules:
  - nonResourceURLs: [/metrics]
    verbs: [get]
{{- end }}
