# One runner per job, from none to five, for workflows that say "runs-on: scale-set". It needs no receiver.
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata:
  name: scale-set
spec:
  scaleTargetRef:
    kind: RunnerSet
    name: scale-set
  minReplicas: 0
  maxReplicas: 5
  scaleDownDelaySecondsAfterScaleOut: 0
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: scale-set
spec:
  repository: acme/app
  registration: ScaleSet
  dockerEnabled: false
