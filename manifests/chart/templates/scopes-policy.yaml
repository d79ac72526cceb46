{{- if .Values.allowedScopesPolicy.enabled }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- include "paddock.clusterMetadata" (list . "-allowed-scopes") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      # A write to either subresource can change annotations too.
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [namespaces, namespaces/status, namespaces/finalize]}
  variables:
    - name: changed
      expression: >-
        ['allowed-scopes', 'allowed-groups', 'allowed-labels', 'allowed-sizes', 'max-runners', 'credential', 'adopt-scale-sets', 'arc-stopped-at']
        .map(name, 'actions.summerwind.dev/' + name)
        .filter(key, object.metadata.?annotations[?key] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
    - name: isAdministrator
      expression: authorizer.group('actions.summerwind.dev').resource('namespaces').check('allow-scopes').allowed()
    - name: optsIn
      expression: >-
        [object, oldObject].map(n, n != null && n.metadata.?labels[?'actions.summerwind.dev/runners'].orValue('') == {{ .Values.optInValue | squote }})
        == [true, false]
    # With default scopes, the label alone gives a namespace the operator's credential.
    - name: optInGrantsScopes
      expression: {{ not (empty .Values.defaultAllowedScopes) | quote }}
  validations:
    - expression: "!variables.optInGrantsScopes || !variables.optsIn || variables.isAdministrator"
      reason: Forbidden
      message: only an administrator may set the label actions.summerwind.dev/runners, since it grants the default scopes
    - expression: size(variables.changed) == 0 || variables.isAdministrator
      reason: Forbidden
      messageExpression: "'only an administrator may change the annotation ' + variables.changed[0]"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "paddock.clusterMetadata" (list . "-allowed-scopes") | nindent 2 }}
spec:
  policyName: {{ include "paddock.fullname" . }}-allowed-scopes
  validationActions: [Deny]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "paddock.clusterMetadata" (list . "-allow-scopes") | nindent 2 }}
rules:
  - {apiGroups: [actions.summerwind.dev], resources: [namespaces], verbs: [allow-scopes]}
{{- end }}
