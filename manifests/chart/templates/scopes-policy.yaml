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
    - name: after
      expression: object.metadata.?annotations[?'actions.summerwind.dev/allowed-scopes']
    - name: before
      expression: "oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'actions.summerwind.dev/allowed-scopes']"
  validations:
    - expression: >-
        variables.after == variables.before ||
        authorizer.group('actions.summerwind.dev').resource('namespaces').check('allow-scopes').allowed()
      reason: Forbidden
      message: only an administrator may change the annotation actions.summerwind.dev/allowed-scopes
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- include "paddock.clusterMetadata" (list . "-allowed-scopes") | nindent 2 }}
spec:
  policyName: {{ include "paddock.fullname" . }}-allowed-scopes
  validationActions: [Deny]
{{- end }}
