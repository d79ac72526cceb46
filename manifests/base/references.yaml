# The fields of other projects' kinds in which kustomize is to resolve $(PADDOCK_NAMESPACE).
varReference:
  - {kind: Certificate, path: spec/dnsNames}
  - {kind: FlowSchema, path: spec/rules/subjects/serviceAccount/namespace}
  - {kind: ServiceMonitor, path: spec/endpoints/tlsConfig/serverName}
  - {kind: ValidatingWebhookConfiguration, path: webhooks/matchConditions/expression}
