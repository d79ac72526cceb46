package operator

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/podtemplate"
)

const ignoredUsage = "Accepted for actions-runner-controller's sake, and ignored."

var (
	ignoredFlags = []string{"github-upload-url", "queue-limit"}
	// flagsOffAtZero are the numbers that may be zero. Every other must be above it.
	flagsOffAtZero = []string{"shutdown-delay", "busy-wait-limit", "default-scale-down-delay"}
)

// AddFlags declares the flags that shape pods.
func (o *PodOptions) AddFlags(f *pflag.FlagSet) {
	d := &o.Defaults
	f.StringVar(&d.RunnerImage, "runner-image", "summerwind/actions-runner:latest", "Image of runners that name none.")
	f.StringVar(&d.OfficialImage, "official-runner-image", podtemplate.DefaultOfficialImage,
		"GitHub's runner image, for JIT and scale-set runners that name none. "+
			"In kubernetes mode, Summerwind runners' job pods copy Node from it.")
	f.StringVar(&o.podDefaults, "pod-defaults", "", "Settings for all runner pods and job pods, as YAML or JSON: "+
		"nodeSelector, tolerations, resources, priorityClassName, runtimeClassName, securityContext, env, labels, "+
		"annotations, proxy and caBundle.")
	f.StringVar(&o.sizes, "sizes", "", "Sizes besides small, medium and large, or in their place, as YAML or JSON. "+
		"Each name may have runner, docker, job, nodeSelector, tolerations, runtimeClassName and price.")
	f.StringVar(&d.CacheURL, "cache-url", "", "The https address of a paddock cache-server for jobs to use.")
	f.StringVar((*string)(&d.DockerDaemon), "default-docker-daemon", string(v1alpha1.DockerRootless),
		"The dockerDaemon of pools that name none: Rootless, or Root, which makes their jobs root on their nodes.")
	f.StringVar(&d.RootlessDockerImage, "rootless-docker-image", podtemplate.DefaultRootlessDockerImage,
		"Image of rootless Docker sidecars that name none.")
	f.StringVar(&d.DockerImage, "docker-image", podtemplate.DefaultDockerImage,
		"Image of Docker sidecars that run as root and name none.")
	f.StringArrayVar(&d.ImagePullSecrets, "runner-image-pull-secret", nil,
		"Pull secret for pods that name none. May be repeated.")
	f.StringVar(&d.DockerGID, "docker-gid", "1001",
		"Group of Docker's socket, where the runner image's name does not tell.")
	f.StringVar(&d.DockerRegistryMirror, "docker-registry-mirror", "", "Registry mirror for runners that name none.")
	f.StringSliceVar(&d.CommonLabels, "common-runner-labels", nil, "Labels that every runner gets at GitHub.")
	f.BoolVar(&d.StatusUpdateHook, "runner-status-update-hook", false,
		"Let the Summerwind image write its Runner's status.")
	f.BoolVar(&o.ProvideServiceAccount, "provide-service-account", false,
		"Give kubernetes-mode runners that name no service account one with the hooks' Role.")
	f.StringVar(&o.OptIn, "opt-in-value", v1alpha1.DefaultOptInValue,
		"Value of the namespace label that this installation serves.")
}

// AddFlags declares all of the operator's flags.
func (o *Options) AddFlags(f *pflag.FlagSet) {
	o.PodOptions.AddFlags(f)
	o.addClusterFlags(f)
	o.addServingFlags(f)
	o.addGitHubFlags(f)
	o.addLifeFlags(f)
	o.addAutoscalingFlags(f)
	f.StringToStringVar(&o.prices, "prices", nil, "What an hour costs of a core, a GiB and each device, "+
		"such as cpu=0.04,memory=0.005,nvidia.com/gpu=2.5. Without it, reports of usage show no money.")
	f.String("github-upload-url", "", ignoredUsage)
	f.Int("queue-limit", 0, ignoredUsage)
}

func (o *Options) addClusterFlags(f *pflag.FlagSet) {
	f.StringVar(&o.Kubeconfig, "kubeconfig", "",
		"Path of a kubeconfig. Defaults to KUBECONFIG, or the pod's service account.")
	f.StringVar(&o.Namespace, "namespace", "",
		"The operator's own namespace. Defaults to POD_NAMESPACE, or paddock-system.")
	f.StringSliceVar(&o.WatchNamespaces, "watch-namespace", nil, "Serve only these namespaces. They must still opt in.")
	f.BoolVar(&o.ScaleSets, "scale-sets", false,
		"Serve AutoscalingRunnerSets, the kind of actions-runner-controller's scale-set mode. It needs their CRD.")
	f.Float32Var(&o.QPS, "k8s-client-rate-limiter-qps", 100,
		"Requests a second to the API server, for each method on each resource. Namespaces take turns.")
	f.IntVar(&o.Burst, "k8s-client-rate-limiter-burst", 200, "Burst of requests to the API server.")
	f.BoolVar(&o.LeaderElection, "enable-leader-election", false,
		"Let only one replica reconcile. Every replica serves admission.")
	f.StringVar(&o.LeaderElectionID, "leader-election-id", "paddock", "Name of the Lease.")
	f.StringVar(&o.LogLevel, "log-level", "info", "One of debug, info, warn and error.")
	f.StringVar(&o.LogFormat, "log-format", "text", "Either text or json.")
}

func (o *Options) addServingFlags(f *pflag.FlagSet) {
	f.IntVar(&o.Port, "port", 9443, "Port of the admission webhooks.")
	f.StringVar(&o.Host, "host", "", "Address of the admission webhooks. Empty means all.")
	f.StringVar(&o.CertDir, "cert-dir", "/tmp/k8s-webhook-server/serving-certs",
		"Folder with tls.crt and tls.key. They are reloaded when they change.")
	f.StringVar(&o.Certificate, "cert-manager-certificate", "",
		"The cert-manager Certificate to watch, so that the log says what keeps it from being issued or renewed.")
	f.StringVar(&o.SelfManagedTLS, "self-managed-cert-secret", "",
		"Issue the certificate into this Secret, which must be mounted at --cert-dir.")
	f.StringSliceVar(&o.ServiceNames, "webhook-dns-names", nil, "Names for a self-managed certificate.")
	f.StringVar(&o.WebhookConfiguration, "webhook-configuration", "",
		"Name of the webhook configurations that get a self-managed CA.")
	f.StringVar(&o.MetricsAddr, "metrics-addr", ":8080", "Address of the metrics. 0 turns them off.")
	f.BoolVar(&o.MetricsSecure, "metrics-secure", true,
		"Serve metrics over TLS, only to accounts that may get the URL /metrics.")
	f.StringVar(&o.ProbeAddr, "health-probe-bind-address", "", "Address of /healthz and /readyz.")
	f.StringVar(&o.PprofAddr, "pprof-addr", "", "Address of Go's profiler.")
	f.DurationVar(&o.ShutdownDelay, "shutdown-delay", 0,
		"Keep serving this long after SIGTERM, until the Service has dropped the pod. 0 turns it off.")
}

func (o *Options) addGitHubFlags(f *pflag.FlagSet) {
	c := &o.Credential
	f.StringVar(&o.CredentialSecret, "github-secret", "",
		"Secret in the operator's namespace that holds its credential. Flags and variables beat it.")
	f.StringVar(&c.Token, "github-token", "", "Personal access token (GITHUB_TOKEN).")
	f.StringVar(&c.AppID, "github-app-id", "", "App id or client id (GITHUB_APP_ID).")
	f.StringVar(&c.AppInstallationID, "github-app-installation-id", "",
		"The App's installation (GITHUB_APP_INSTALLATION_ID). Without it, the App serves all who have installed it.")
	f.StringVar(&c.AppPrivateKey, "github-app-private-key", "",
		"The App's key, as a path or as PEM text (GITHUB_APP_PRIVATE_KEY).")
	f.StringVar(&c.BasicAuthUsername, "github-basicauth-username", "",
		"User for a proxy in front of GitHub (GITHUB_BASICAUTH_USERNAME).")
	f.StringVar(&c.BasicAuthPassword, "github-basicauth-password", "",
		"Password for a proxy in front of GitHub (GITHUB_BASICAUTH_PASSWORD).")
	f.StringVar(&c.EnterpriseURL, "github-enterprise-url", "",
		"Address of an Enterprise Server or of a GHE.com subdomain (GITHUB_ENTERPRISE_URL).")
	f.StringVar(&c.APIURL, "github-url", "", "Address of the API, without an enterprise URL (GITHUB_URL).")
	f.StringVar(&c.RunnerURL, "runner-github-url", "",
		"Address that runners register at, without an enterprise URL (GITHUB_RUNNER_GIT_HUB_URL).")
	f.StringVar(&o.CAFile, "github-ca-file", "", "PEM file of CAs to trust for GitHub, besides the system's.")
	f.StringVar(&o.DefaultAllowedScopes, "default-allowed-scopes", "",
		"Allowed scopes of namespaces that lack the annotation.")
	f.BoolVar(&o.TeamsTrustEachOther, "teams-trust-each-other", false,
		"Let namespaces share a scope of the operator's credentials even though each could take the others' jobs.")
	f.StringVar(&o.CacheCAFile, "cache-ca-file", "", "The CA of the server at --cache-url, unless it is public.")
	f.StringSliceVar(&o.AllowedHosts, "allowed-github-hosts", []string{"github.com", "api.github.com", "*.ghe.com"},
		"Hosts that a team's credential, githubConfigUrl or proxy may name, besides the operator's own.")
	f.DurationVar(&o.CredentialRefresh, "credential-refresh-interval", 30*time.Second,
		"How long a credential, the receiver's secret or the Certificate is remembered before it is read again.")
	f.DurationVar(&o.GitHub.Timeout, "github-timeout", 20*time.Second, "Time-out of one request to GitHub.")
	f.IntVar(&o.GitHub.ReadsPerHour, "github-reads-per-hour", 3000,
		"Each credential's budget for polling. Unchanged replies are free.")
	f.IntVar(&o.GitHub.RemovalsPerMinute, "github-removals-per-minute", 170,
		"Each credential's budget for unregistering runners, and the same again for removing their labels.")
	f.IntVar(&o.JITPerMinute, "github-jit-configs-per-minute", 160,
		"Each credential's budget for JIT configs. A sixteenth of it can be made at once.")
	f.DurationVar(&o.Registry.PollInterval, "github-poll-interval", 15*time.Second,
		"Time between lists of a scope's runners.")
	f.DurationVar(&o.Registry.FastPollInterval, "github-fast-poll-interval", 2*time.Second,
		"Time between lists of a scope's runners while some start or drain.")
	f.IntVar(&o.Registry.RegistrationLimit, "registration-limit", 1500,
		"Runners that may start in one scope within --registration-window.")
	f.DurationVar(&o.Registry.RegistrationWindow, "registration-window", 5*time.Minute,
		"Length of the sliding window for --registration-limit.")
}

func (o *Options) addLifeFlags(f *pflag.FlagSet) {
	p := &o.Pool
	f.DurationVar(&p.StartDeadline, "start-deadline", 10*time.Minute,
		"How long a started runner may go without being online before it is replaced. "+
			"Pulls and init containers get six times this. "+
			"A free runner beside which a job stays queued is replaced after half of this.")
	f.DurationVar(&p.BusyWaitLimit, "busy-wait-limit", 120*time.Hour,
		"How long a drain or deletion waits for each job. 0 turns the busy guard off too.")
	f.StringSliceVar((*[]string)(&o.Interruptions), "interruption-taints", nodes.DefaultInterruptions(),
		"Keys of the taints that announce a spot interruption. The busy guard does not protect a pod on such a node.")
	f.DurationVar(&p.RemovalGrace, "removal-grace-period", 10*time.Second,
		"Longest grace period for a pod that has no job, unless it sets its own and a container still runs.")
	f.DurationVar(&p.Patience, "patience", 15*time.Second,
		"How long a pod may be missing or unscheduled, or an ended runner listed, before that counts. "+
			"Other waits follow it: twice this for a runner that GitHub has dropped, five times for a log that "+
			"cannot be read, and eight or forty times before a queued job moves to another pool.")
	f.IntVar(&p.Backoff.Threshold, "backoff-threshold", 3, "Failures in a row that start the back-off.")
	f.DurationVar(&p.Backoff.Base, "backoff-base", 10*time.Second, "First pause between starts in a back-off.")
	f.DurationVar(&p.Backoff.Cap, "backoff-cap", 5*time.Minute, "Longest pause between starts in a back-off.")
	f.DurationVar(&p.StablePeriod, "backoff-stable-period", time.Minute,
		"How long a runner must stay online to end a back-off without a job.")
	f.DurationVar(&o.Pod.LostNodeWait, "lost-node-wait", time.Minute,
		"How long past its grace period a pod on a lost node is left.")
	f.DurationVar(&o.Pod.CleanupRetry, "cleanup-retry", 30*time.Second,
		"Pause after a failure to delete a job's objects.")
	f.DurationVar(&o.Pod.CleanupTimeout, "cleanup-timeout", 5*time.Minute,
		"How long a pod's name is held for its job's objects to go.")
	f.DurationVar(&o.TokenMinLife, "token-min-life", 30*time.Minute,
		"Life under which a registration token is renewed.")
	f.DurationVar(&o.TokenRetention, "token-retention", 10*time.Minute,
		"How long a token Secret is kept after its last use.")
	f.DurationVar(&o.SweepInterval, "sweep-interval", time.Minute,
		"Time between looks for runners that are offline and have no pod. One that two looks find is unregistered.")
}

func (o *Options) addAutoscalingFlags(f *pflag.FlagSet) {
	f.StringVar(&o.ReceiverAddr, "webhook-addr", "", "Address of the workflow_job receiver. Empty turns it off.")
	f.StringVar(&o.ReceiverSecret, "github-webhook-secret-token", "",
		"Secret that signs deliveries (GITHUB_WEBHOOK_SECRET_TOKEN).")
	f.StringVar(&o.ReceiverSecretName, "github-webhook-secret", "",
		"Secret in the operator's namespace that holds the signing secret. Without one, every delivery is refused.")
	f.DurationVar(&o.SyncPeriod, "sync-period", time.Minute, "Time between readings of an autoscaler's pull metrics.")
	f.DurationVar(&o.ScaleDownDelay, "default-scale-down-delay", 10*time.Minute,
		"How long a count holds after it rose, unless the pool has a scale set. 0 turns the delay off.")
	f.DurationVar(&o.JobQuietAfter, "job-check-interval", 5*time.Minute,
		"How long a tracked job may go without news before GitHub is asked.")
	f.DurationVar(&o.DiscoveryInterval, "job-discovery-interval", 5*time.Minute,
		"Time between looks at a known repository for jobs whose event was lost.")
}
