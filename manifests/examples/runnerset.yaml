# Two runners with a Docker sidecar. Jobs ask for them with "runs-on: [self-hosted, docker]".
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: docker
spec:
  replicas: 2
  repository: acme/app
  labels: [docker]
