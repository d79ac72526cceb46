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
        ['allowed-scopes', 'allowed-groups', 'allowed-labels', 'max-runners', 'credential', 'adopt-scale-sets', 'arc-stopped-at']
        .map(name, 'actions.summerwind.dev/' + name)
        .filter(key, object.metadata.?annotations[?key] != (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?key]))
  validations:
    - expression: >-
        size(variables.changed) == 0 ||
        authorizer.group('actions.summerwind.dev').resource('namespaces').check('allow-scopes').allowed()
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
{{- end }}
