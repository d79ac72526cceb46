# A Docker daemon that does not run as root. Jobs ask for it with "runs-on: [self-hosted, rootless]".
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata:
  name: rootless
spec:
  repository: acme/app
  labels: [rootless]
  image: ghcr.io/actions/actions-runner:latest
  # The daemon below takes the place of Paddock's.
  dockerEnabled: false
  template:
    spec:
      # The runner has the daemon's user, so that both can use the socket and the work directory.
      securityContext: {runAsUser: 1000, runAsGroup: 1000}
      initContainers:
        - name: daemon
          image: docker:dind-rootless
          restartPolicy: Always
          args: [dockerd, --host=unix:///run/user/1000/docker.sock]
          securityContext: {privileged: true}
          startupProbe:
            exec: {command: [docker, --host=unix:///run/user/1000/docker.sock, info]}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 120
          volumeMounts:
            - {name: socket, mountPath: /run/user/1000}
            - {name: images, mountPath: /home/rootless/.local/share/docker}
            - {name: workspace, mountPath: /home/runner/_work}
      containers:
        - name: runner
          env:
            - {name: DOCKER_HOST, value: "unix:///run/user/1000/docker.sock"}
          volumeMounts:
            - {name: socket, mountPath: /run/user/1000}
            - {name: workspace, mountPath: /home/runner/_work}
      volumes:
        - {name: socket, emptyDir: {}}
        - {name: images, emptyDir: {}}
        - {name: workspace, emptyDir: {}}
