# One runner per job, from none to five. It needs the workflow_job receiver.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata:
  name: autoscaled
spec:
  # No replicas here, so that applying this again leaves the autoscaler's count alone.
  template:
    spec:
      repository: acme/app
      labels: [autoscaled]
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: HorizontalRunnerAutoscaler
metadata:
  name: autoscaled
spec:
  scaleTargetRef:
    name: autoscaled
  minReplicas: 0
  maxReplicas: 5
  scaleDownDelaySecondsAfterScaleOut: 0
  scaleUpTriggers:
    - githubEvent:
        workflowJob: {}
