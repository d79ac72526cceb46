// Package operator reads the operator's settings and wires its parts together.
package operator

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/nodes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/reconcile/cleanup/pod"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// PodOptions are the settings that decide what a pod becomes. "paddock render" takes them too.
type PodOptions struct {
	Defaults              podtemplate.Defaults
	ProvideServiceAccount bool
	OptIn                 string

	podDefaults, sizes string
}

// Policy is what these settings mean for every namespace.
func (o *PodOptions) Policy() policy.Settings {
	return policy.Settings{
		OptIn: o.OptIn, ProvideServiceAccount: o.ProvideServiceAccount, DefaultImage: o.Defaults.RunnerImage,
		OfficialImage: cmp.Or(o.Defaults.OfficialImage, podtemplate.DefaultOfficialImage),
		CommonLabels:  o.Defaults.CommonLabels, GitHubURL: o.Defaults.GitHubURL,
		DefaultDockerDaemon: o.Defaults.DockerDaemon, Sizes: o.Defaults.Sizes.Names(),
	}
}

// Options are all of the operator's settings.
type Options struct {
	PodOptions

	Kubeconfig, Namespace string
	WatchNamespaces       []string
	QPS                   float32
	Burst                 int
	LeaderElection        bool
	LeaderElectionID      string
	ScaleSets             bool

	Port                        int
	Host, CertDir               string
	Certificate, SelfManagedTLS string
	ServiceNames                []string
	WebhookConfiguration        string
	MetricsAddr                 string
	MetricsSecure               bool
	ProbeAddr, PprofAddr        string
	LogLevel, LogFormat         string
	ShutdownDelay               time.Duration

	Credential           github.Credential
	CredentialSecret     string
	CredentialRefresh    time.Duration
	DefaultAllowedScopes string
	TeamsTrustEachOther  bool
	AllowedHosts         []string
	CacheCAFile          string
	CAFile               string
	GitHub               github.Options
	Registry             registry.Settings
	JITPerMinute         int

	Interruptions                nodes.Interruptions
	Pool                         decide.Settings
	Pod                          pod.Settings
	TokenMinLife, TokenRetention time.Duration
	SweepInterval                time.Duration

	ReceiverAddr, ReceiverSecret     string
	ReceiverSecretName               string
	SyncPeriod, ScaleDownDelay       time.Duration
	JobQuietAfter, DiscoveryInterval time.Duration

	prices map[string]string
	rates  usage.Rates

	// Ignored names the settings that were given and have no meaning here.
	Ignored []string
}

// environment maps actions-runner-controller's variables, and POD_NAMESPACE, to the flags that beat them.
var environment = map[string]string{
	"GITHUB_TOKEN":                "github-token",
	"GITHUB_APP_ID":               "github-app-id",
	"GITHUB_APP_INSTALLATION_ID":  "github-app-installation-id",
	"GITHUB_APP_PRIVATE_KEY":      "github-app-private-key",
	"GITHUB_BASICAUTH_USERNAME":   "github-basicauth-username",
	"GITHUB_BASICAUTH_PASSWORD":   "github-basicauth-password",
	"GITHUB_ENTERPRISE_URL":       "github-enterprise-url",
	"GITHUB_URL":                  "github-url",
	"GITHUB_UPLOAD_URL":           "github-upload-url",
	"GITHUB_RUNNER_GIT_HUB_URL":   "runner-github-url",
	"GITHUB_WEBHOOK_SECRET_TOKEN": "github-webhook-secret-token",
	"POD_NAMESPACE":               "namespace",
}

// Complete reads the environment and checks the result. Variables are not flag defaults, which --help would print.
func (o *Options) Complete(flags *pflag.FlagSet) error {
	var errs []error
	for variable, flag := range environment {
		if value := os.Getenv(variable); value != "" && !flags.Changed(flag) {
			errs = append(errs, flags.Set(flag, value))
		}
	}
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed && slices.Contains(ignoredFlags, flag.Name) {
			o.Ignored = append(o.Ignored, "--"+flag.Name)
		}
		errs = append(errs, checkPositive(flag))
	})
	o.Credential = o.Credential.Over(github.Credential{})
	o.ReceiverSecret = github.Clean(o.ReceiverSecret)
	o.Namespace = cmp.Or(o.Namespace, "paddock-system")
	if endpoint, err := o.Credential.Endpoint(); err == nil {
		o.Defaults.GitHubURL = endpoint.Web.String()
	} else {
		errs = append(errs, err)
	}
	if o.SelfManagedTLS != "" && (len(o.ServiceNames) == 0 || o.WebhookConfiguration == "") {
		errs = append(errs,
			errors.New("--self-managed-cert-secret needs --webhook-dns-names and --webhook-configuration"))
	}
	var err error
	if o.rates, err = usage.ParseRates(o.prices); err != nil {
		errs = append(errs, fmt.Errorf("--prices, or the chart's prices: %w", err))
	}
	return errors.Join(append(errs, o.Check())...)
}

// Prices are what reports of usage are priced with.
func (o *Options) Prices() usage.Prices { return usage.NewPrices(o.rates, o.Defaults.Sizes) }

// Check reads the pod defaults and the sizes, and reports settings that would make every pod invalid.
func (o *PodOptions) Check() (err error) {
	if o.Defaults.Pod, err = poddefaults.Parse(o.podDefaults); err != nil {
		return fmt.Errorf("--pod-defaults, or the chart's podDefaults: %w", err)
	}
	if o.Defaults.Sizes, err = poddefaults.ParseSizes(o.sizes); err != nil {
		return fmt.Errorf("--sizes, or the chart's sizes: %w", err)
	}
	if address := o.Defaults.CacheURL; address != "" && !strings.HasPrefix(address, "https://") {
		return errors.New("--cache-url must start with https://, since a job's token must not travel in clear")
	}
	if daemon := o.Defaults.DockerDaemon; daemon != v1alpha1.DockerRootless && daemon != v1alpha1.DockerRoot {
		return fmt.Errorf("--default-docker-daemon is %q; write Rootless or Root", daemon)
	}
	if problems := validation.IsValidLabelValue(o.OptIn); len(problems) > 0 || o.OptIn == "" {
		return fmt.Errorf("--opt-in-value %q must be a label value, such as enabled", o.OptIn)
	}
	return nil
}

func checkPositive(flag *pflag.Flag) error {
	kind, value := flag.Value.Type(), flag.Value.String()
	if kind != "duration" && kind != "int" {
		return nil
	}
	zeroMeansOff := slices.Contains(flagsOffAtZero, flag.Name) || slices.Contains(ignoredFlags, flag.Name)
	if strings.HasPrefix(value, "-") || !zeroMeansOff && (value == "0" || value == "0s") {
		return fmt.Errorf("--%s is %s; give a value above zero", flag.Name, value)
	}
	return nil
}
