# ARC's kind for a scale set. It needs the chart value scaleSets.enabled, and a Secret with the team's own credential:
#   kubectl create secret generic github --from-literal=github_token=TOKEN
# A workflow then says "runs-on: build".
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata:
  name: build
spec:
  githubConfigUrl: https://github.com/acme/app
  githubConfigSecret: github
  maxRunners: 10
  template:
    spec:
      containers:
        - name: runner
          image: ghcr.io/actions/actions-runner:latest
          command: [/home/runner/run.sh]
