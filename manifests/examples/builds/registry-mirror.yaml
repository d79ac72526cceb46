# Pulls Docker Hub's images through a mirror of yours. Jobs ask for it with "runs-on: [self-hosted, mirrored]".
# The chart value dockerRegistryMirror does this for every pool. It covers only Docker Hub, and only Paddock's own
# sidecar: give BuildKit a buildkitd.toml.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: mirrored
spec:
  repository: acme/app
  labels: [mirrored]
  image: ghcr.io/actions/actions-runner:latest
  dockerRegistryMirror: https://mirror.example.com
