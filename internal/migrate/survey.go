// Package migrate plans the move from actions-runner-controller (ARC) to Paddock.
// Read surveys a cluster, NewPlan decides without it, and Apply writes the namespaces.
package migrate

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	cmapi "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/arcvalues"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/inventory"
)

// Survey is all that a plan is made from.
type Survey struct {
	Controllers []Controller
	// Objects are those of ARC's API, of both modes.
	Objects    []client.Object
	Namespaces map[string]*corev1.Namespace
	// Paddock is nil until it is installed.
	Paddock        *Installation
	HasCertManager bool
	// Endpoints are those that teams' own credentials name.
	Endpoints map[client.ObjectKey]github.Endpoint
}

// Installation is Paddock's.
type Installation struct {
	Namespace, Release string
	ServesScaleSets    bool
	DefaultScopes      string
	// Values are those that Helm has stored, if any.
	Values arcvalues.Values
}

// Read changes nothing. optIn picks the installation of Paddock's.
func Read(ctx context.Context, cluster client.Client, optIn string) (*Survey, error) {
	s := &Survey{Namespaces: map[string]*corev1.Namespace{}, Endpoints: map[client.ObjectKey]github.Endpoint{}}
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
		s.readEndpoints(ctx, cluster), s.readPaddock(ctx, cluster, optIn))
}

func (s *Survey) readObjects(ctx context.Context, cluster client.Reader) error {
	for _, list := range []client.ObjectList{
		&v1alpha1.RunnerDeploymentList{}, &v1alpha1.RunnerReplicaSetList{}, &v1alpha1.RunnerList{},
		&v1alpha1.RunnerSetList{}, &v1alpha1.HorizontalRunnerAutoscalerList{},
		&githubv1alpha1.AutoscalingRunnerSetList{},
	} {
		if err := cluster.List(ctx, list); err != nil && !meta.IsNoMatchError(err) {
			return err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error { // These are lists, and this returns no error.
			object, _ := item.(client.Object)
			s.Objects = append(s.Objects, object)
			return nil
		})
	}
	slices.SortStableFunc(s.Objects, func(a, b client.Object) int {
		return strings.Compare(a.GetNamespace(), b.GetNamespace())
	})
	return nil
}

// readEndpoints keeps nothing else of those Secrets.
func (s *Survey) readEndpoints(ctx context.Context, cluster client.Reader) error {
	asked := map[client.ObjectKey]bool{}
	for _, object := range s.Objects {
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
			s.Paddock = &Installation{
				Namespace: found.Namespace(), Release: found.Release(),
				ServesScaleSets: found.Setting(inventory.SettingScaleSets) == "true",
				DefaultScopes:   found.Setting(inventory.SettingDefaultScopes),
			}
			stored, err := readRelease(ctx, cluster, s.Paddock.Namespace, s.Paddock.Release)
			s.Paddock.Values = stored.Values
			return err
		}
	}
	return err
}

// readWebhooks names, as kubectl takes them, the configurations that send ARC's admission requests to a controller.
func readWebhooks(ctx context.Context, cluster client.Reader, controller *appsv1.Deployment) (names []string, _ error) {
	var (
		mutating   admissionv1.MutatingWebhookConfigurationList
		validating admissionv1.ValidatingWebhookConfigurationList
		services   corev1.ServiceList
	)
	err := errors.Join(cluster.List(ctx, &mutating), cluster.List(ctx, &validating),
		cluster.List(ctx, &services, client.InNamespace(controller.Namespace)))
	leadsToIt := func(name string) bool {
		return slices.ContainsFunc(services.Items, func(service corev1.Service) bool {
			return service.Name == name &&
				labels.SelectorFromSet(service.Spec.Selector).Matches(labels.Set(controller.Spec.Template.Labels))
		})
	}
	add := func(name string, to admissionv1.WebhookClientConfig) {
		if s := to.Service; s != nil && s.Namespace == controller.Namespace && leadsToIt(s.Name) && s.Path != nil &&
			strings.Contains(*s.Path, "-actions-summerwind-dev-") && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	for _, configuration := range mutating.Items {
		for _, webhook := range configuration.Webhooks {
			add("mutatingwebhookconfiguration/"+configuration.Name, webhook.ClientConfig)
		}
	}
	for _, configuration := range validating.Items {
		for _, webhook := range configuration.Webhooks {
			add("validatingwebhookconfiguration/"+configuration.Name, webhook.ClientConfig)
		}
	}
	return names, err
}
