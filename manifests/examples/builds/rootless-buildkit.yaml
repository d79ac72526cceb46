# Builds images with no privileged container. Jobs ask for it with "runs-on: [self-hosted, buildkit]".
# Its nodes must allow user namespaces, as for rootless Docker. A build's steps share the pod's network, and can signal
# the daemon. Leave privilege escalation allowed, since the image sets up its user ids with a setuid program.
# The images' tags move, so pin the BuildKit that you have tried.
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: buildkit
spec:
  repository: acme/app
  labels: [buildkit]
  image: ghcr.io/actions/actions-runner:latest
  dockerEnabled: false
  template:
    spec:
      initContainers:
        - name: buildkit
          image: moby/buildkit:rootless
          # This makes it a sidecar, which is ready before the runner starts.
          restartPolicy: Always
          args: [--addr=tcp://127.0.0.1:1234, --oci-worker-no-process-sandbox]
          securityContext:
            runAsUser: 1000
            runAsGroup: 1000
            # The default profiles forbid the namespaces and the mounts that a build needs.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
          startupProbe:
            exec: {command: [buildctl, --addr=tcp://127.0.0.1:1234, debug, workers]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 60
          volumeMounts:
            - {name: buildkit, mountPath: /home/user/.local/share/buildkit}
      volumes:
        - {name: buildkit, emptyDir: {}}
