# BuildKit whose root is not the node's. Jobs ask for it with "runs-on: [self-hosted, userns]".
# It needs Kubernetes 1.33, before which the feature is off by default, and nodes with Linux 6.3, runc 1.2, and
# containerd 2.0 or CRI-O 1.25. Docker's daemon does not start this way on a stock node, since it cannot write to its cgroup.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: userns
spec:
  repository: acme/app
  labels: [userns]
  image: ghcr.io/actions/actions-runner:latest
  dockerEnabled: false
  template:
    spec:
      hostUsers: false
      initContainers:
        - name: buildkit
          image: moby/buildkit:latest
          restartPolicy: Always
          # A cluster that lacks the feature drops hostUsers without a word, and the privilege would then be real.
          command:
            - sh
            - -c
            - |
              if grep -q 4294967295 /proc/self/uid_map; then
                echo "This pod has no user namespace, so BuildKit does not start." >&2
                exit 1
              fi
              exec buildkitd --addr=tcp://127.0.0.1:1234
          securityContext: {privileged: true}
          startupProbe:
            exec: {command: [buildctl, --addr=tcp://127.0.0.1:1234, debug, workers]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          volumeMounts:
            - {name: buildkit, mountPath: /var/lib/buildkit}
      volumes:
        - {name: buildkit, emptyDir: {}}
