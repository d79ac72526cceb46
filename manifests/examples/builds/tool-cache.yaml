# Keeps what actions such as setup-go download. Jobs ask for it with "runs-on: [self-hosted, tools]".
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: tools
spec:
  repository: acme/app
  labels: [tools]
  image: ghcr.io/actions/actions-runner:latest
  dockerEnabled: false
  volumeClaimTemplates:
    - metadata: {name: tools}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: 5Gi}}
  persistentVolumeClaimRetentionPolicy: {whenDeleted: Delete}
  template:
    spec:
      # A new volume belongs to root. This opens it to the runner.
      securityContext: {fsGroup: 1001}
      containers:
        - name: runner
          env:
            - {name: RUNNER_TOOL_CACHE, value: /opt/hostedtoolcache}
          volumeMounts:
            - {name: tools, mountPath: /opt/hostedtoolcache}
