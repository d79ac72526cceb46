{{- define "paddock.webhookMetadata" -}}
{{ include "paddock.clusterMetadata" (list . "") }}
annotations:
  # AKS would otherwise edit each namespaceSelector, and the next upgrade would conflict with it.
  admissions.enforcer/disabled: "true"
  # For "paddock doctor".
  actions.summerwind.dev/serving-secret: {{ .Release.Namespace }}/{{ include "paddock.servingSecret" . }}
  {{- if .Values.cache.enabled }}
  actions.summerwind.dev/cache-secret: {{ .Release.Namespace }}/{{ include "paddock.cacheSecret" . }}
  {{- end }}
  actions.summerwind.dev/credential-secret: {{ .Values.authSecret.name | quote }}
  actions.summerwind.dev/default-allowed-scopes: {{ join "," .Values.defaultAllowedScopes | quote }}
  actions.summerwind.dev/common-runner-labels: {{ join "," .Values.commonRunnerLabels | quote }}
  actions.summerwind.dev/default-docker-daemon: {{ default "Rootless" .Values.defaultDockerDaemon | quote }}
  {{- with .Values.sizes }}
  actions.summerwind.dev/sizes: {{ toJson . | quote }}
  {{- end }}
  {{- if .Values.teamsTrustEachOther }}
  actions.summerwind.dev/teams-trust-each-other: "true"
  {{- end }}
  {{- if .Values.githubWebhookServer.enabled }}
  actions.summerwind.dev/receiver: "true"
  actions.summerwind.dev/receiver-secret: {{ .Values.githubWebhookServer.secret.name | quote }}
  {{- end }}
  {{- if .Values.scaleSets.enabled }}
  actions.summerwind.dev/scale-sets: "true"
  {{- end }}
  {{- if eq (include "paddock.certificateMode" .) "cert-manager" }}
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/{{ include "paddock.fullname" . }}-serving
  {{- end }}
{{- end -}}

{{/* Takes the root and the path. */}}
{{- define "paddock.webhookClient" -}}
{{- $root := first . -}}
admissionReviewVersions: [v1]
clientConfig:
  service: {name: {{ include "paddock.fullname" $root }}, namespace: {{ $root.Release.Namespace }}, path: {{ last . }}}
  {{- if eq (include "paddock.certificateMode" $root) "supplied" }}
  caBundle: {{ required "admissionWebHooks.existingSecret needs admissionWebHooks.caBundle" $root.Values.admissionWebHooks.caBundle }}
  {{- end }}
{{- end -}}

{{- define "paddock.servedNamespaces" -}}
{{- with include "paddock.namespaces" . | fromJsonArray -}}
- {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
{{- else -}}
- {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system]}
{{- end -}}
{{- end -}}

{{- define "paddock.optedIn" -}}
namespaceSelector:
  matchLabels:
    actions.summerwind.dev/runners: {{ .Values.optInValue | quote }}
  matchExpressions:
    {{- include "paddock.servedNamespaces" . | nindent 4 }}
{{- end -}}

{{- define "paddock.runnerPods" -}}
{{ include "paddock.optedIn" . }}
objectSelector:
  matchLabels:
    actions.summerwind.dev/runner: "true"
sideEffects: None
failurePolicy: Fail
timeoutSeconds: {{ .Values.admissionWebHooks.timeoutSeconds }}
{{- end -}}

{{- define "paddock.objectRules" -}}
{{ include "paddock.webhookClient" (list . "/validate") }}
sideEffects: None
rules:
  - apiGroups: [actions.summerwind.dev]
    apiVersions: [v1alpha1]
    operations: [CREATE, UPDATE]
    resources: [runnersets, runners, runnerreplicasets, runnerdeployments, horizontalrunnerautoscalers]
  - apiGroups: [apps]
    apiVersions: [v1]
    operations: [CREATE, UPDATE]
    resources: [statefulsets]
  {{- if .Values.scaleSets.enabled }}
  - {apiGroups: [actions.github.com], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [autoscalingrunnersets]}
  {{- end }}
matchConditions:
  - name: asks-for-runners
    expression: >-
      request.kind.kind != 'StatefulSet' ||
      object.?spec.?template.?metadata.?labels[?'actions.summerwind.dev/runner'].orValue('') == 'true'
  # So a finalizer can be removed even while Paddock is down.
  - name: spec-changes
    expression: oldObject == null || object.?spec != oldObject.?spec
{{- end -}}

{{/* Selects on the pod's label, so jobs stay guarded while a namespace that has opted out drains. More conditions may follow. */}}
{{- define "paddock.runnerDeletions" -}}
{{ include "paddock.webhookClient" (list . "/guard") }}
namespaceSelector:
  matchExpressions:
    {{- include "paddock.servedNamespaces" . | nindent 4 }}
objectSelector:
  matchLabels:
    actions.summerwind.dev/runners: {{ .Values.optInValue | quote }}
rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
sideEffects: NoneOnDryRun
timeoutSeconds: 10
matchConditions:
  - name: is-on-a-node
    expression: >-
      {{ include "paddock.isOnANode" . }}
{{- end -}}

apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  {{- include "paddock.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: inject.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/mutate-pod") | nindent 4 }}
    {{- include "paddock.runnerPods" . | nindent 4 }}
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}

  # Fits the pods that the container hooks make to their namespace. Most would run without it, so it must not block them.
  - name: job-pods.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/mutate-job-pod") | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: runner-pod, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
      - {apiGroups: [batch], apiVersions: [v1], operations: [CREATE], resources: [jobs]}
    reinvocationPolicy: IfNeeded
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.admissionWebHooks.timeoutSeconds }}

  # Gives replicas its default, which yields to autoscaling. A pool that misses it gets it with its finalizer.
  - name: runnersets.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/mutate-set") | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    rules:
      - {apiGroups: [actions.summerwind.dev], apiVersions: [v1alpha1], operations: [CREATE, UPDATE], resources: [runnersets]}
    matchConditions:
      - name: spec-changes-or-has-no-count
        expression: >-
          oldObject == null || object.?spec != oldObject.?spec ||
          !object.?spec.?replicas.hasValue() && !object.?spec.?autoscaling.hasValue()
    sideEffects: None
    failurePolicy: Ignore
    timeoutSeconds: {{ .Values.admissionWebHooks.timeoutSeconds }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  {{- include "paddock.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: pod.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/validate-pod") | nindent 4 }}
    {{- include "paddock.runnerPods" . | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [pods]}
    matchConditions:
      - name: new-or-changes-identity
        expression: >-
          oldObject == null ||
          ['runner', 'runners', 'installation', 'size'].exists(key,
            object.metadata.?labels[?'actions.summerwind.dev/' + key] != oldObject.metadata.?labels[?'actions.summerwind.dev/' + key]) ||
          ['runner-config', 'credential'].exists(key,
            object.metadata.?annotations[?'actions.summerwind.dev/' + key] != oldObject.metadata.?annotations[?'actions.summerwind.dev/' + key])

  - name: validate.actions.summerwind.dev
    {{- include "paddock.objectRules" . | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    failurePolicy: Fail
    timeoutSeconds: {{ .Values.admissionWebHooks.timeoutSeconds }}

  # Warns that the namespace has not opted in. It must not block one that Paddock does not serve.
  - name: not-opted-in.actions.summerwind.dev
    {{- include "paddock.objectRules" . | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: actions.summerwind.dev/runners, operator: DoesNotExist}
        {{- include "paddock.servedNamespaces" . | nindent 8 }}
    failurePolicy: Ignore
    timeoutSeconds: 3

  # While no replica answers, this refuses what could end a job.
  - name: busy-delete.actions.summerwind.dev
    {{- include "paddock.runnerDeletions" . | nindent 4 }}
      - name: is-protected
        expression: >-
          !({{ include "paddock.isUnprotected" . }})
    failurePolicy: Fail

  # The other deletions must not wait for Paddock, which only records the jobs that they end.
  - name: unprotected-delete.actions.summerwind.dev
    {{- include "paddock.runnerDeletions" . | nindent 4 }}
      - name: is-unprotected
        expression: >-
          {{ include "paddock.isUnprotected" . }}
      # Spares a call for the deletion that follows every job.
      - name: may-have-cost-a-job
        expression: >-
          !({{ include "paddock.isOver" . }}) || {{ include "paddock.wasKilled" . }}
    failurePolicy: Ignore

  # Records why a job's own pod died, before the container hooks delete it. It refuses nothing.
  - name: killed-job-pod.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/guard") | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: runner-pod, operator: Exists}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    matchConditions:
      - name: was-killed
        expression: >-
          !has(oldObject.metadata.deletionTimestamp) && ({{ include "paddock.wasKilled" . }})
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10

  # An object selector would be matched against the Eviction, not the pod.
  - name: busy-evict.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/guard") | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    matchConditions:
      # A drain must be able to move a replica that is broken.
      - name: is-not-the-operator
        expression: >-
          request.namespace != '{{ .Release.Namespace }}' ||
          !request.name.matches('^{{ include "paddock.fullname" . }}-[a-z0-9]{6,10}-[a-z0-9]{5}$')
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10

  # For the last jobs of a namespace that has opted out. It must not block one that Paddock does not serve.
  - name: unserved-evict.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/guard-unserved") | nindent 4 }}
    namespaceSelector:
      matchExpressions:
        - {key: actions.summerwind.dev/runners, operator: NotIn, values: [{{ .Values.optInValue | quote }}]}
        {{- include "paddock.servedNamespaces" . | nindent 8 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
    sideEffects: NoneOnDryRun
    failurePolicy: Ignore
    timeoutSeconds: 10

  # The busy guard, for the runners that ARC has left in either of its modes.
  {{- range $name, $label := dict "arc" "actions-runner" "arc-scale-set" "actions-ephemeral-runner" }}
  {{- if or (eq $name "arc") $.Values.scaleSets.enabled }}
  - name: busy-{{ $name }}-pod.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list $ "/guard") | nindent 4 }}
    {{- include "paddock.optedIn" $ | nindent 4 }}
    objectSelector:
      matchExpressions:
        - {key: {{ $label }}, operator: Exists}
        - {key: actions.summerwind.dev/runner, operator: DoesNotExist}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
    matchConditions:
      - name: is-protected
        expression: >-
          {{ include "paddock.isOnANode" $ }} && !({{ include "paddock.isUnprotected" $ }})
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
  {{- end }}
  {{- end }}
  {{- if .Values.scaleSets.enabled }}

  # Keeps the service account of a scale-set chart's Helm release for its running jobs.
  - name: busy-account.actions.summerwind.dev
    {{- include "paddock.webhookClient" (list . "/guard-account") | nindent 4 }}
    {{- include "paddock.optedIn" . | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [serviceaccounts]}
    matchConditions:
      - name: is-held-for-runners
        expression: >-
          !has(oldObject.metadata.deletionTimestamp) &&
          'actions.github.com/cleanup-protection' in oldObject.metadata.?finalizers.orValue([]) &&
          !({{ include "paddock.emptiesNamespace" . }})
    sideEffects: NoneOnDryRun
    failurePolicy: Fail
    timeoutSeconds: 10
  {{- end }}
