# The fields of other projects' kinds in which kustomize is to resolve $(PADDOCK_NAMESPACE).
varReference:
  - {kind: Certificate, path: spec/dnsNames}
  - {kind: ServiceMonitor, path: spec/endpoints/tlsConfig/serverName}
