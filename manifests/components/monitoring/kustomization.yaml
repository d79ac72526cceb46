# A ServiceMonitor, alert rules and a dashboard, for the Prometheus operator and Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
patches:
  - target: {kind: ServiceMonitor, name: paddock}
    patch: |
      - {op: replace, path: /spec/endpoints/0/tlsConfig/serverName, value: "paddock.$(PADDOCK_NAMESPACE).svc"}
