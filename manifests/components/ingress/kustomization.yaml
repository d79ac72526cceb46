# An Ingress for ../receiver, which must be listed too. Patch in your own host.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
  - resources.yaml
