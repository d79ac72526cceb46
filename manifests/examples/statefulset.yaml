# An ordinary StatefulSet. The label and the annotation make its pods runners.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: plain
spec:
  replicas: 2
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: plain
  template:
    metadata:
      labels:
        app: plain
        actions.summerwind.dev/runner: "true"
      annotations:
        actions.summerwind.dev/runner-config: |
          repository: acme/app
          labels: [plain]
          dockerEnabled: false
    spec:
      containers:
        - name: runner
          image: summerwind/actions-runner:latest
