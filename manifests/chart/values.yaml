# Where actions-runner-controller's chart has the same setting, it has the same name here.

nameOverride: ""
fullnameOverride: ""

image:
  repository: ghcr.io/paddock/paddock
  # Defaults to the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  actionsRunnerRepositoryAndTag: summerwind/actions-runner:latest
  dindSidecarRepositoryAndTag: docker:dind
  # GitHub's runner image, for JIT runners that name none. In kubernetes mode, hooks 0.8 start each job pod of a Summerwind runner with it. Point it at your mirror.
  officialRunnerRepositoryAndTag: ghcr.io/actions/actions-runner:2.336.0
  # Pull secrets for runner pods that name none: names, or items such as {name: registry}.
  actionsRunnerImagePullSecrets: []
imagePullSecrets: []

replicaCount: 2
enableLeaderElection: true
# Defaults to the release's full name.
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
# Hosts that a team's own credential, or its AutoscalingRunnerSet's URL or proxy, may name, besides the operator's own GitHub.
allowedGitHubHosts: [github.com, api.github.com, "*.ghe.com"]
scope:
  # Serve only these namespaces, with Roles instead of a ClusterRole. They must exist, and still opt in.
  namespaces: []
  # The same for one namespace: watchNamespace, or else the release's.
  singleNamespace: false
  watchNamespace: ""
# Reserve the policy annotations, where teams can edit their own Namespace: allowed-scopes, allowed-groups,
# allowed-labels, max-runners, credential, adopt-scale-sets and arc-stopped-at. Only those who may "allow-scopes" on
# namespaces.actions.summerwind.dev, as cluster-admin may, can then change them.
allowedScopesPolicy:
  enabled: false

# Serve AutoscalingRunnerSets, the kind that the chart gha-runner-scale-set installs. This adds their CRD, and the
# labels by which that chart finds its controller. Leave it off while ARC's scale-set controller is to stay.
scaleSets:
  enabled: false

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
  # Of the runner container, and of a job pod's job container.
  resources: {}
  priorityClassName: ""
  labels: {}
  annotations: {}
  proxy:
    http: ""
    https: ""
    noProxy: ""
  # Your own CAs, as PEM text. Those of the image stay trusted.
  caBundle: ""

dockerGID: ""
dockerRegistryMirror: ""
commonRunnerLabels: []
runner:
  statusUpdateHook:
    enabled: false
syncPeriod: 1m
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
  # The CRDs are upgraded with the release, and kept when it is removed. Turn this off in a second installation.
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
