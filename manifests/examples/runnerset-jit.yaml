# Each pod gets a config that is good for one runner and one job, and no registration token.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: jit
spec:
  replicas: 1
  repository: acme/app
  registration: JIT
  labels: [jit]
  dockerEnabled: false
