// Package scaleset holds, in the leader's own process, the scale set and the session of each pool that has one.
package scaleset

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/registry"
)

// Owner is the object that holds a set.
type Owner struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// OwnerOf names an object of that kind.
func OwnerOf(kind string, name types.NamespacedName) Owner {
	return Owner{kind, name.Namespace, name.Name}
}

// Address tells one set from another at one GitHub. Its names are in lower case.
type Address struct {
	Scope string `json:"scope"`
	Group string `json:"group"`
	Name  string `json:"name"`
}

// AddressOf is the set in which a config's runners register.
func AddressOf(config *v1alpha1.RunnerConfig) Address {
	return Address{config.Scope().String(), config.GroupName(), strings.ToLower(config.ScaleSetName)}
}

// Wish is what an owner wants of its set.
type Wish struct {
	// Config has the set's name, and the credential that the namespace has picked.
	Config *v1alpha1.RunnerConfig
	Policy v1alpha1.Policy
	// Capacity is the most jobs that GitHub should assign.
	Capacity int32
	// Notify is called when the status has changed.
	Notify func()
	// KnownID, if set, is the id that the owner's set has had.
	KnownID int64
	// Observe, if set, is given each message of the queue.
	Observe func(*github.Message)
}

// labels are the set's, its name first.
func (w Wish) labels() (labels []string) {
	own := append([]string{w.Config.ScaleSetName}, w.Config.RunnerLabels()...)
	for _, label := range slices.Concat(own, w.Policy.CommonLabels) {
		if !slices.ContainsFunc(labels, func(other string) bool { return strings.EqualFold(other, label) }) {
			labels = append(labels, label)
		}
	}
	return labels
}

// Status is how a set stands.
type Status struct {
	Address Address
	// ID is zero until the set is known to exist, and Claim names its ConfigMap from then on.
	ID    int64
	Claim string
	// IsCounted is true while a session keeps the counts below current. Jobs includes the running ones.
	IsCounted     bool
	Jobs, Running int32
	// Runners counts those that are registered.
	Runners int32
	// QueuedSince is since when a job has waited with none starting, or zero.
	QueuedSince time.Time
	// Reason and Message say what is wrong, if anything is.
	Reason  v1alpha1.Reason
	Message string
}

// Keeper runs a listener for each owner. Its methods answer from memory, unless they take a context.
type Keeper struct {
	Claims      *Claims
	Credentials *credentials.Store
	Registry    *registry.Hub
	// StuckAfter is how long a job may wait beside an idle runner before the statistics are doubted.
	StuckAfter time.Duration

	mu        sync.Mutex
	listeners map[Owner]*listener
	isStopped bool
	running   sync.WaitGroup
	deletions deletions
}

// Start implements manager.Runnable. As the leader stops it closes every session, so its successor need not.
func (k *Keeper) Start(ctx context.Context) error {
	<-ctx.Done()
	k.mu.Lock()
	k.isStopped = true
	for _, l := range k.listeners {
		l.stop()
	}
	k.mu.Unlock()
	k.running.Wait()
	return nil
}

// Keep has the owner's set exist and be listened to. A new capacity takes effect at once, and needs no new session.
func (k *Keeper) Keep(owner Owner, wish Wish) {
	k.mu.Lock()
	defer k.mu.Unlock()
	previous := k.listeners[owner]
	if k.isStopped || previous != nil && previous.update(wish) {
		return
	}
	if k.listeners == nil {
		k.listeners = map[Owner]*listener{}
	}
	ctx, stop := context.WithCancel(context.Background())
	l := newListener(k, owner, wish, stop)
	k.listeners[owner] = l
	k.running.Go(func() {
		defer close(l.done)
		if previous != nil {
			previous.stop()
			<-previous.done
		}
		l.run(ctx)
	})
}

// Drop closes the owner's session, and reports whether that is done. The set and its claim stay.
func (k *Keeper) Drop(owner Owner) (isDone bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l := k.listeners[owner]
	if l == nil {
		return true
	}
	l.stop()
	select {
	case <-l.done:
		delete(k.listeners, owner)
		return true
	default:
		return false
	}
}

// Status is that of the owner's set. It is zero if the keeper has not been told of one, or is nil.
func (k *Keeper) Status(owner Owner) Status {
	l := k.listener(owner)
	if l == nil {
		return Status{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// HasSetIn reports whether GitHub has given any pool of a namespace a set in that scope.
func (k *Keeper) HasSetIn(namespace string, scope v1alpha1.Scope) bool {
	k.mu.Lock()
	owners := slices.Collect(maps.Keys(k.listeners))
	k.mu.Unlock()
	return slices.ContainsFunc(owners, func(owner Owner) bool {
		status := k.Status(owner)
		return owner.Namespace == namespace && status.ID != 0 && status.Address.Scope == scope.String()
	})
}

// Discount is how many of the jobs that GitHub counts are over, as isLive tells from their runners' pods. The counts
// follow a moment later, and a runner that was started for such a job would cost a registration and a removal.
func (k *Keeper) Discount(owner Owner, isLive func(runnerName string) bool) int32 {
	l := k.listener(owner)
	if l == nil {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.started.countOver(isLive, time.Now())
}

func (k *Keeper) listener(owner Owner) *listener {
	if k == nil {
		return nil
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.listeners[owner]
}
