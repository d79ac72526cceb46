// Package jit gives each pod a config that is good for one runner and one job.
// A config is a registration at GitHub, so whatever is made here can be found again by the runner's name.
package jit

import (
	"context"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// Issuer makes the configs.
type Issuer struct {
	Client       client.Client
	Live         client.Reader
	Credentials  *credentials.Store
	Registry     *registry.Hub
	Installation runnerpod.Installation
	Scopes       *Scopes
	CommonLabels []string

	once      sync.Once
	groups    *cache.Expiring
	searching singleflight.Group
}

// Issued says where and when a pod's runner was registered.
type Issued struct {
	Host string
	At   time.Time
}

// Order is one gated pod's need for a config.
type Order struct {
	Namespace policy.Namespace
	Pod       *corev1.Pod
	Config    *v1alpha1.RunnerConfig
	// SetID is the scale set to register in, if the config asks for one.
	SetID int64
	// Secret, if set, has more labels, annotations and keys for the config's Secret.
	Secret *corev1.Secret
}

func (o Order) workFolder() string {
	if o.Config.HasOwnTemplate() {
		return o.Config.WorkDir
	}
	return runnerpod.WorkDir(o.Pod)
}

// Issue registers a gated pod's runner, and stores the config in the Secret that the pod names.
// It may be repeated after any failure, also by another replica.
func (i *Issuer) Issue(ctx context.Context, order Order) (Issued, error) {
	pod := order.Pod
	key, name := registry.KeyOf(pod.Namespace, order.Config), i.Installation.RunnerName(pod)
	api, err := i.Credentials.Client(ctx, key.Credential)
	if err != nil {
		return Issued{}, err
	}
	scope, issued := i.Registry.Scope(key), Issued{Host: api.Host()}
	if issued.At, err = i.reuseOrClear(ctx, order, scope.Sighting(name)); err != nil || !issued.At.IsZero() {
		return issued, err
	}
	if err := i.Scopes.Note(ctx, key); err != nil {
		return issued, err
	}
	hasStarted := func(ctx context.Context) (bool, error) { return i.hasLeftGate(ctx, pod) }
	made, err := scope.Register(ctx, name, hasStarted, func() (github.JITConfig, error) {
		if key.InSets {
			return api.Service(key.Scope).GenerateJITConfig(ctx, order.SetID, name, order.workFolder())
		}
		return i.generate(ctx, api, key, order)
	})
	if err != nil {
		return issued, err
	}
	issued.At = time.Now()
	return issued, i.store(ctx, order, made)
}

// generate asks the REST API. It follows a repository that has moved, if the namespace may use its new name.
func (i *Issuer) generate(
	ctx context.Context, api *github.Client, key registry.Key, order Order,
) (config github.JITConfig, err error) {
	request := github.JITRequest{
		Name: i.Installation.RunnerName(order.Pod), WorkFolder: order.workFolder(),
		Labels: placement.LabelsAtGitHub(order.Config, &order.Pod.Spec, i.CommonLabels),
	}
	if request.GroupID, err = i.groupID(ctx, api, key, order.Config.GroupName()); err != nil {
		return config, err
	}
	denial := func(to string) string { return order.Namespace.MoveDenial(to, key.Credential.Name) }
	config, _, err = github.Follow(key.Scope, denial, func(scope v1alpha1.Scope) (github.JITConfig, error) {
		return api.GenerateJITConfig(ctx, scope, request)
	})
	if github.HasStatus(err, http.StatusNotFound) { // The group may have been deleted, and made again with another id.
		i.knownGroups().Delete(groupKey(key, order.Config.GroupName()))
	}
	return config, err
}

// hasLeftGate reads the pod live, since the gate may have been lifted although the reply was lost.
func (i *Issuer) hasLeftGate(ctx context.Context, pod *corev1.Pod) (bool, error) {
	current := &corev1.Pod{}
	if err := i.Live.Get(ctx, client.ObjectKeyFromObject(pod), current); err != nil {
		return false, clusterTrouble(client.IgnoreNotFound(err))
	}
	return current.UID == pod.UID && !runnerpod.IsGated(&current.Spec), nil
}

func clusterTrouble(err error) error {
	return github.ClusterTrouble("a pod's JIT config cannot be stored", err)
}
