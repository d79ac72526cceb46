package inventory

import (
	"cmp"
	"context"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/pods/poddefaults"
)

// Setting is an annotation by which the chart tells the commands of one of its values.
type Setting string

// The settings on the mutating webhook configuration.
const (
	SettingServingSecret    Setting = "actions.summerwind.dev/serving-secret"
	SettingCredentialSecret Setting = "actions.summerwind.dev/credential-secret"
	SettingDefaultScopes    Setting = "actions.summerwind.dev/default-allowed-scopes"
	SettingCommonLabels     Setting = "actions.summerwind.dev/common-runner-labels"
	SettingScaleSets        Setting = "actions.summerwind.dev/scale-sets"
	SettingReceiver         Setting = "actions.summerwind.dev/receiver"
	SettingReceiverSecret   Setting = "actions.summerwind.dev/receiver-secret"
	SettingDockerDaemon     Setting = "actions.summerwind.dev/default-docker-daemon"
	SettingTeamsTrust       Setting = "actions.summerwind.dev/teams-trust-each-other"
	SettingSizes            Setting = "actions.summerwind.dev/sizes"
	SettingCacheSecret      Setting = "actions.summerwind.dev/cache-secret"
	SettingCertificate      Setting = "cert-manager.io/inject-ca-from"
)

// Installation is what a webhook configuration says of an operator. The zero value is one that is not known.
type Installation struct {
	// Name is the configuration's, and Settings are its annotations.
	Name        string
	Settings    map[string]string
	OptIn       string
	CABundle    []byte
	helmRelease string
}

// Installations lists those of the cluster.
func Installations(ctx context.Context, cluster client.Reader) (found []Installation, _ error) {
	var list admissionv1.MutatingWebhookConfigurationList
	err := cluster.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "paddock"})
	for _, c := range list.Items {
		if len(c.Webhooks) > 0 && c.Webhooks[0].NamespaceSelector != nil {
			found = append(found, Installation{
				Name: c.Name, Settings: c.Annotations, helmRelease: c.Labels["app.kubernetes.io/instance"],
				OptIn:    c.Webhooks[0].NamespaceSelector.MatchLabels[v1alpha1.LabelOptIn],
				CABundle: c.Webhooks[0].ClientConfig.CABundle,
			})
		}
	}
	return found, err
}

// IsKnown is false of the zero value.
func (i Installation) IsKnown() bool { return i.Name != "" }

// Setting is empty if the configuration does not carry it.
func (i Installation) Setting(name Setting) string { return i.Settings[string(name)] }

// IsOn reads a setting that is a switch.
func (i Installation) IsOn(name Setting) bool { return i.Setting(name) == "true" }

// DefaultScopes are allowed to a namespace that has no annotation for them.
func (i Installation) DefaultScopes() v1alpha1.AllowedScopes {
	return v1alpha1.ParseAllowedScopes(i.Setting(SettingDefaultScopes))
}

// Sizes are the chart's, with the built-in ones. They are nil if the installation is not known, or they cannot be read.
func (i Installation) Sizes() sizes.Catalog {
	if !i.IsKnown() {
		return nil
	}
	catalog, _ := poddefaults.ParseSizes(i.Setting(SettingSizes)) // The operator does not start with such a value.
	return catalog
}

// IsOfEarlierRelease is true of a chart from before Docker was rootless. Later ones always have that setting.
func (i Installation) IsOfEarlierRelease() bool {
	return i.IsKnown() && i.Setting(SettingDockerDaemon) == ""
}

// Object reads a setting that names one, as namespace/name.
func (i Installation) Object(name Setting) (key client.ObjectKey) {
	key.Namespace, key.Name, _ = strings.Cut(i.Setting(name), "/")
	return key
}

// Namespace is the operator's.
func (i Installation) Namespace() string {
	return cmp.Or(i.Object(SettingServingSecret).Namespace, "paddock-system")
}

// HelmRelease is the name under which the chart was installed.
func (i Installation) HelmRelease() string { return cmp.Or(i.helmRelease, "paddock") }
