apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata:
  name: build
spec:
  replicas: 2
  template:
    spec:
      organization: acme
      labels: [build]
      resources:
        requests:
          cpu: "1"
          memory: 2Gi
