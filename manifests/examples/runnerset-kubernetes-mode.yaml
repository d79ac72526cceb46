# Unprivileged runners that start each job's containers as pods. Jobs must have a "container:".
# Paddock provides the service account where the administrator allows that; see hooks-role.yaml for the other way.
# To tell "paddock render" that it is allowed, add --provide-service-account.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: kubernetes-mode
spec:
  organization: acme
  labels: [kubernetes-mode]
  containerMode: kubernetes
  jobPodTemplate:
    resources:
      requests:
        cpu: 500m
