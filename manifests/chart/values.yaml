# Where actions-runner-controller's chart has the same setting, it has the same name here.

nameOverride: ""
fullnameOverride: ""

image:
  repository: ghcr.io/paddock/paddock
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  actionsRunnerRepositoryAndTag: summerwind/actions-runner:latest
  # The Docker sidecar, for dockerDaemon: Rootless and for Root.
  rootlessDindSidecarRepositoryAndTag: docker:29-dind-rootless
  dindSidecarRepositoryAndTag: docker:29-dind
  # GitHub's runner image, for JIT runners that name none. In kubernetes mode, hooks 0.8 start each job pod of a Summerwind runner with it. Point it at your mirror.
  officialRunnerRepositoryAndTag: ghcr.io/actions/actions-runner:latest
  # Pull secrets for runner pods that name none: names, or items such as {name: registry}.
  actionsRunnerImagePullSecrets: []
imagePullSecrets: []

replicaCount: 2
enableLeaderElection: true
# Defaults to the Helm release's full name.
leaderElectionId: ""
# More flags for the operator, such as --start-deadline=20m.
extraArgs: []
# A map of names to values, or a list of EnvVars. HTTPS_PROXY and NO_PROXY go here.
env: {}
logLevel: info
logFormat: text

# The value of the namespace label actions.summerwind.dev/runners that this installation serves.
optInValue: enabled
# What namespaces without the allowed-scopes annotation may use the operator's credential for.
defaultAllowedScopes: []
# Let namespaces share a scope even though they are not all restricted. Each can then take the others' jobs and secrets.
teamsTrustEachOther: false
# Hosts that a team's own credential, or its AutoscalingRunnerSet's URL or proxy, may name, besides the operator's own GitHub.
allowedGitHubHosts: [github.com, api.github.com, "*.ghe.com"]
scope:
  # Serve only these namespaces, with Roles instead of a ClusterRole. They must exist, and still opt in.
  namespaces: []
  # The same for one namespace: watchNamespace, or else the Helm release's.
  singleNamespace: false
  watchNamespace: ""
# Reserves the policy annotations of a Namespace: allowed-scopes, allowed-groups, allowed-labels, allowed-sizes, max-runners,
# credential, adopt-scale-sets and arc-stopped-at, and with defaultAllowedScopes also the opt-in label. Only those who may
# "allow-scopes" on namespaces.actions.summerwind.dev, as cluster-admin may, can change them.
allowedScopesPolicy:
  enabled: true

# Serve AutoscalingRunnerSets, the kind that the chart gha-runner-scale-set installs. This adds their CRD, and the
# labels by which that chart finds its controller. Leave it off while ARC's scale-set controller is to stay.
scaleSets:
  enabled: false

# A cache in the cluster for actions/cache and Docker layers. Turning it on or off replaces each runner after its job.
cache:
  enabled: false
  # All the room that it may take, on its volume or in its bucket. Entries get four fifths, and uploads the rest.
  size: 100Gi
  repositoryQuota: 10Gi
  storageClassName: ""
  # s3://BUCKET, with an optional path, in place of a volume. Several replicas can share it.
  bucket: ""
  replicas: 1
  # EnvVars, such as HTTPS_PROXY, or for a bucket AWS_ENDPOINT_URL, AWS_REGION, AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
  env: []
  # An existing account, for a cloud's workload identity.
  serviceAccountName: ""
  # Whose job tokens it accepts. Defaults to the issuer of githubEnterpriseServerURL, or else to that of github.com.
  issuers: []
  # A Secret with tls.crt, tls.key and ca.crt, for <full name>-cache.<namespace>.svc.<clusterDomain>. Otherwise cert-manager
  # issues one, or else Helm, which makes a new one at each sync of a tool that only renders the chart.
  existingSecret: ""
  resources:
    requests:
      cpu: 100m
      memory: 128Mi
  podSecurityContext:
    runAsNonRoot: true
    fsGroup: 65532
    fsGroupChangePolicy: OnRootMismatch
    seccompProfile:
      type: RuntimeDefault
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

# The operator's credential. It is read again every 30 s, so rotation needs no restart.
authSecret:
  enabled: true
  # Make the Secret from the values below, rather than use an existing one.
  create: false
  name: controller-manager
  annotations: {}
  github_token: ""
  github_app_id: ""
  # Left empty, the App serves every organization that has installed it.
  github_app_installation_id: ""
  github_app_private_key: ""
  github_basicauth_username: ""
  github_basicauth_password: ""
githubEnterpriseServerURL: ""
githubURL: ""
githubUploadURL: ""
runnerGithubURL: ""

# For every runner pod and job pod. A team's own values win. Changing one replaces the runners that it reaches.
podDefaults:
  nodeSelector: {}
  tolerations: []
  # For each of the runner container, Docker and a job pod's job container. Docker gets no devices. A size beats them.
  resources: {}
  # EnvVars for the same containers.
  env: []
  # The pod's.
  securityContext: {}
  runtimeClassName: ""
  priorityClassName: ""
  labels: {}
  annotations: {}
  proxy:
    http: ""
    https: ""
    noProxy: ""
  # Your own CAs, as PEM text. Those of the image stay trusted.
  caBundle: ""

# The sizes that pools can name, besides or in place of small (1 CPU, 4Gi), medium (2, 8Gi) and large (4, 16Gi).
# A request that is left out equals its limit, and null removes a built-in size. For example:
#   gpu:
#     runner: {limits: {cpu: 8, memory: 32Gi, nvidia.com/gpu: 1}}  # The job's steps.
#     docker: {limits: {cpu: 2, memory: 8Gi}}                      # All containers beside them, together.
#     job: {}                                                      # The steps in kubernetes mode.
#     nodeSelector: {pool: gpu}
#     tolerations: [{key: nvidia.com/gpu, operator: Exists}]
#     runtimeClassName: nvidia
#     price: 1.2                                                   # For an hour.
sizes: {}
# What an hour costs of a core, a GiB and each device, for "paddock usage". Without them it shows no money. For example:
#   cpu: 0.04
#   memory: 0.005
#   nvidia.com/gpu: 2.5
prices: {}

# The dockerDaemon of pools that name none: Rootless, or Root, which makes their jobs root on their nodes.
defaultDockerDaemon: Rootless
dockerGID: ""
dockerRegistryMirror: ""
commonRunnerLabels: []
runner:
  statusUpdateHook:
    enabled: false
syncPeriod: 1m
# How long a count holds after it rose, unless the pool has a scale set.
defaultScaleDownDelay: 10m

rbac:
  # Let Paddock give kubernetes-mode runners a service account. The operator must then hold pods/exec itself.
  allowGrantingKubernetesContainerModePermissions: false
  # Add Paddock's kinds to the view, edit and admin roles.
  aggregate: true
serviceAccount:
  create: true
  name: ""
  annotations: {}
crds:
  # The CRDs are upgraded with the Helm release, and kept when it is removed. Turn this off in a second installation.
  enabled: true

# With cert-manager off, Paddock issues its own certificate unless admissionWebHooks.existingSecret names one.
certManagerEnabled: true
certManager:
  # Your own issuer, as {name: ..., kind: ...}. It must fill in ca.crt. Empty, the chart makes a ten-year CA.
  issuerRef: {}
  duration: 168h
  renewBefore: 72h
admissionWebHooks:
  # A Secret with tls.crt and tls.key, and the base64 PEM of the CA that signed it.
  existingSecret: ""
  caBundle: ""
  timeoutSeconds: 10
clusterDomain: cluster.local
# Defaults to 10250, which private GKE clusters reach, or with hostNetwork to 9443, since the kubelet has 10250.
webhookPort: null
healthProbeBindAddress: ":8081"

metrics:
  port: 8443
  # Serve over TLS, to accounts that are bound to the ClusterRole <full name>-metrics-reader.
  secure: true
  # On the operator's one Service, which serves admission too.
  serviceAnnotations: {}
  serviceMonitor:
    enable: false
    interval: 30s
    timeout: ""
    labels: {}
  prometheusRule:
    enable: false
    # The wait within which 95% of a pool's jobs should start: 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 1800 or 3600.
    waitObjectiveSeconds: 30
    labels: {}
  # A ConfigMap that Grafana's sidecar picks up.
  dashboard:
    enable: false
    labels:
      grafana_dashboard: "1"

# The workflow_job receiver. It runs in the operator's own pods.
githubWebhookServer:
  enabled: false
  port: 8000
  # The secret that signs deliveries. It is read again every 30 s. Until there is one, every delivery is refused.
  secret:
    create: false
    name: github-webhook-server
    github_webhook_secret_token: ""
  service:
    type: ClusterIP
    annotations: {}
    port: 80
    # In place of port: items such as {name: http, port: 80, nodePort: 30480}. Each leads to the receiver.
    ports: []
    loadBalancerSourceRanges: []
  ingress:
    enabled: false
    ingressClassName: ""
    annotations: {}
    # Items such as {host: hooks.example.com, paths: [{path: /, pathType: Prefix}]}.
    # An item's extraPaths come first, and name a backend of their own.
    hosts: []
    tls: []

resources:
  requests:
    cpu: 100m
    memory: 128Mi
podSecurityContext:
  runAsNonRoot: true
  seccompProfile:
    type: RuntimeDefault
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
labels: {}
podLabels: {}
podAnnotations: {}
nodeSelector:
  kubernetes.io/os: linux
tolerations: []
affinity: {}
# Empty, the replicas are spread over nodes where that is possible.
topologySpreadConstraints: []
priorityClassName: ""
hostNetwork: false
dnsPolicy: ""
additionalVolumes: []
additionalVolumeMounts: []
podDisruptionBudget:
  enabled: true
  # minAvailable, if set, is used instead.
  maxUnavailable: 1
  minAvailable: null
