# One persistent runner, on GitHub's official image.
apiVersion: actions.summerwind.dev/v1alpha1
kind: Runner
metadata:
  name: single
spec:
  repository: acme/app
  labels: [single]
  ephemeral: false
  dockerEnabled: false
  image: ghcr.io/actions/actions-runner:latest
