# Runners whose image starts dockerd itself.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerReplicaSet
metadata:
  name: dind
spec:
  template:
    spec:
      repository: acme/app
      labels: [dind]
      image: summerwind/actions-runner-dind:latest
      dockerdWithinRunnerContainer: true
