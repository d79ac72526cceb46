// Package migrate plans the move from actions-runner-controller (ARC) to Paddock.
// Read surveys a cluster, NewPlan decides without it, and Apply writes the namespaces.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/report/inventory"
)

// Survey is all that a plan is made from.
type Survey struct {
	Controllers []Controller
	// Objects are those of ARC's API, of both modes, by namespace.
	Objects    map[string][]client.Object
	Namespaces map[string]*corev1.Namespace
	// Paddock is nil until it is installed.
	Paddock        *Installation
	HasCertManager bool
	// Endpoints are those that teams' own credentials name.
	Endpoints map[client.ObjectKey]github.Endpoint
	// Bound holds the users and groups that a role binding names.
	Bound sets.Set[string]
}

// Installation is Paddock's.
type Installation struct {
	inventory.Installation
	// Values are those that Helm has stored, if any.
	Values arcvalues.Values
}

// Read changes nothing. optIn picks the installation of Paddock's.
func Read(ctx context.Context, cluster client.Client, optIn string) (*Survey, error) {
	s := &Survey{
		Namespaces: map[string]*corev1.Namespace{}, Endpoints: map[client.ObjectKey]github.Endpoint{},
		Objects: map[string][]client.Object{}, Bound: sets.New[string](),
	}
	var namespaces corev1.NamespaceList
	if err := cluster.List(ctx, &namespaces); err != nil {
		return nil, fmt.Errorf("the plan needs an administrator's view of the whole cluster: %w", err)
	}
	for i := range namespaces.Items {
		s.Namespaces[namespaces.Items[i].Name] = &namespaces.Items[i]
	}
	_, err := cluster.RESTMapper().RESTMapping(cmapi.SchemeGroupVersion.WithKind(cmapi.CertificateKind).GroupKind())
	s.HasCertManager = err == nil
	return s, errors.Join(s.readControllers(ctx, cluster), s.readObjects(ctx, cluster),
		s.readEndpoints(ctx, cluster), s.readBindings(ctx, cluster), s.readPaddock(ctx, cluster, optIn))
}

func (s *Survey) readObjects(ctx context.Context, cluster client.Reader) error {
	type likeness struct {
		owner  types.UID
		scope  v1alpha1.Scope
		secret string
	}
	seen := sets.New[likeness]()
	keep := func(object client.Object) {
		// A set's Runners, which may be thousands, matter only for where they have registered.
		if config, owner := configOf(object), metav1.GetControllerOf(object); config != nil && owner != nil &&
			!isWritten(object) {
			like := likeness{owner.UID, config.Scope(), credentialOf(object).SecretName()}
			if seen.Has(like) {
				return
			}
			seen.Insert(like)
		}
		own, _ := object.DeepCopyObject().(client.Object)
		s.Objects[own.GetNamespace()] = append(s.Objects[own.GetNamespace()], own)
	}
	for _, list := range []client.ObjectList{
		&v1alpha1.RunnerDeploymentList{}, &v1alpha1.RunnerReplicaSetList{}, &v1alpha1.RunnerList{},
		&v1alpha1.RunnerSetList{}, &v1alpha1.HorizontalRunnerAutoscalerList{},
		&githubv1alpha1.AutoscalingRunnerSetList{},
	} {
		if err := inventory.Each(ctx, cluster, list, keep); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
	}
	return nil
}

// readEndpoints keeps nothing else of those Secrets.
func (s *Survey) readEndpoints(ctx context.Context, cluster client.Reader) error {
	asked := map[client.ObjectKey]bool{}
	for _, object := range slices.Concat(slices.Collect(maps.Values(s.Objects))...) {
		key := client.ObjectKey{Namespace: object.GetNamespace(), Name: credentialOf(object).SecretName()}
		if key.Name == "" || asked[key] {
			continue
		}
		secret := &corev1.Secret{}
		if err := cluster.Get(ctx, key, secret); client.IgnoreNotFound(err) != nil {
			return err
		}
		credential := github.CredentialFromSecret(secret.Data)
		endpoint, err := credential.Endpoint()
		if asked[key] = true; err == nil && credential.EnterpriseURL+credential.APIURL != "" {
			s.Endpoints[key] = endpoint
		}
	}
	return nil
}

func (s *Survey) readPaddock(ctx context.Context, cluster client.Reader, optIn string) error {
	installations, err := inventory.Installations(ctx, cluster)
	for _, found := range installations {
		if found.OptIn == optIn {
			stored, err := readHelmRelease(ctx, cluster, found.Namespace(), found.HelmRelease())
			s.Paddock = &Installation{found, stored.Values}
			return err
		}
	}
	return err
}

// webhookRoute is a configuration, named as kubectl takes it, and the Service to which it sends ARC's requests.
type webhookRoute struct{ configuration, service string }

// readWebhooks gives them by the namespace of the Service.
func readWebhooks(ctx context.Context, cluster client.Reader) (map[string][]webhookRoute, error) {
	routes := map[string][]webhookRoute{}
	add := func(name string, to admissionv1.WebhookClientConfig) {
		if s := to.Service; s != nil && s.Path != nil && strings.Contains(*s.Path, "-actions-summerwind-dev-") {
			routes[s.Namespace] = append(routes[s.Namespace], webhookRoute{name, s.Name})
		}
	}
	return routes, errors.Join(
		inventory.Each(ctx, cluster, &admissionv1.MutatingWebhookConfigurationList{},
			func(configuration *admissionv1.MutatingWebhookConfiguration) {
				for _, webhook := range configuration.Webhooks {
					add("mutatingwebhookconfiguration/"+configuration.Name, webhook.ClientConfig)
				}
			}),
		inventory.Each(ctx, cluster, &admissionv1.ValidatingWebhookConfigurationList{},
			func(configuration *admissionv1.ValidatingWebhookConfiguration) {
				for _, webhook := range configuration.Webhooks {
					add("validatingwebhookconfiguration/"+configuration.Name, webhook.ClientConfig)
				}
			}))
}

// webhooksOf names the configurations of those routes that lead to a controller.
func webhooksOf(
	ctx context.Context, cluster client.Reader, controller *appsv1.Deployment, routes []webhookRoute,
) (names []string, _ error) {
	var services corev1.ServiceList
	err := cluster.List(ctx, &services, client.InNamespace(controller.Namespace))
	leadsToIt := sets.New[string]()
	for i := range services.Items {
		if service := &services.Items[i]; labels.SelectorFromSet(service.Spec.Selector).
			Matches(labels.Set(controller.Spec.Template.Labels)) {
			leadsToIt.Insert(service.Name)
		}
	}
	for _, route := range routes {
		if leadsToIt.Has(route.service) {
			names = append(names, route.configuration)
		}
	}
	return slices.Compact(names), err
}
