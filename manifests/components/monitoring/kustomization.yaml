# A ServiceMonitor, alert rules and a dashboard, for the Prometheus operator and Grafana's sidecar.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
