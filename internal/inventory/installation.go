package inventory

import (
	"cmp"
	"context"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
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
	SettingCertificate      Setting = "cert-manager.io/inject-ca-from"
)

// Installation is what a webhook configuration says of an operator. The zero value is one that is not known.
type Installation struct {
	Configuration *admissionv1.MutatingWebhookConfiguration
	OptIn         string
}

// Installations lists those of the cluster.
func Installations(ctx context.Context, cluster client.Reader) (found []Installation, _ error) {
	var list admissionv1.MutatingWebhookConfigurationList
	err := cluster.List(ctx, &list, client.MatchingLabels{"app.kubernetes.io/name": "paddock"})
	for i := range list.Items {
		if c := &list.Items[i]; len(c.Webhooks) > 0 && c.Webhooks[0].NamespaceSelector != nil {
			found = append(found, Installation{c, c.Webhooks[0].NamespaceSelector.MatchLabels[v1alpha1.LabelOptIn]})
		}
	}
	return found, err
}

// Setting is empty if the configuration does not carry it.
func (i Installation) Setting(name Setting) string {
	if i.Configuration == nil {
		return ""
	}
	return i.Configuration.Annotations[string(name)]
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

// Release is the name of the chart's release.
func (i Installation) Release() string {
	if i.Configuration == nil {
		return "paddock"
	}
	return cmp.Or(i.Configuration.Labels["app.kubernetes.io/instance"], "paddock")
}
