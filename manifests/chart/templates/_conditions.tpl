{{/* CEL for the busy guard's match conditions, in which oldObject is what is being deleted. Each is one line. */}}

{{- define "paddock.isOnANode" -}}
!has(oldObject.metadata.deletionTimestamp) && oldObject.spec.?nodeName.orValue('') != ''
{{- end }}

{{- define "paddock.isOver" -}}
oldObject.?status.?phase.orValue('') in ['Succeeded', 'Failed']
{{- end }}

{{/* Where the controllers share one user, only the namespace's deletes whole collections, which have no name. */}}
{{- define "paddock.emptiesNamespace" -}}
request.userInfo.username == 'system:serviceaccount:kube-system:namespace-controller' ||
{{- " " }}request.userInfo.username == 'system:kube-controller-manager' && request.?name.orValue('') == ''
{{- end }}

{{/*
True of a deletion that the guard allows without asking anyone: the pod can have no job, its job is beyond saving, or
a user has chosen to end it. Paddock marks a started pod in one of these ways before it deletes it. The API server
copies a pod's own grace period into the options, so a zero there means --force only if the pod has another.
*/}}
{{- define "paddock.isUnprotected" -}}
{{ include "paddock.isOver" . }} ||
{{- " " }}oldObject.?status.?containerStatuses.orValue([]).exists(s, s.name == 'runner' && s.?state.?terminated.hasValue()) ||
{{- " " }}oldObject.metadata.?annotations[?'actions.summerwind.dev/unregistered'].orValue('') != '' ||
{{- " " }}oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['DisruptionTarget', 'TerminationTarget'] && c.status == 'True') ||
{{- " " }}{{ include "paddock.emptiesNamespace" . }} ||
{{- " " }}request.userInfo.username.startsWith('system:node:') ||
{{- " " }}oldObject.metadata.?annotations[?'actions.summerwind.dev/allow-disruption'].orValue('') == 'true' ||
{{- " " }}request.options.?gracePeriodSeconds.orValue(1) == 0 && oldObject.spec.?terminationGracePeriodSeconds.orValue(1) != 0
{{- end }}

{{/* CEL that is true of a pod whose status may show a failure of the platform. */}}
{{- define "paddock.wasKilled" -}}
oldObject.?status.?reason.orValue('') != '' ||
{{- " " }}oldObject.?status.?conditions.orValue([]).exists(c, c.type in ['DisruptionTarget', 'TerminationTarget']) ||
{{- " " }}(oldObject.?status.?containerStatuses.orValue([]) + oldObject.?status.?initContainerStatuses.orValue([])).exists(s,
{{- " " }}s.?state.?terminated.?reason.orValue('') in ['OOMKilled', 'ContainerStatusUnknown', 'Unknown'] ||
{{- " " }}s.?lastState.?terminated.?reason.orValue('') == 'OOMKilled')
{{- end }}
