# Start here. One runner for each job, from none to 20 in each size, for "runs-on: ci-small" or "runs-on: ci-large".
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: ci
spec:
  repository: acme/app
  autoscaling:
    maxReplicas: 20
  sizes: [small, large]
