// Package scaleset holds, in the leader's own process, the scale set and the session of each pool that has one.
package scaleset

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
)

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
	Owner     poolkey.Pool
	Namespace policy.Namespace
	// Config has the set's name, and the credential that the namespace has picked. Without one, the owner's sets go.
	Config *v1alpha1.RunnerConfig
	// IsPaused closes the session, and leaves the sets as they are.
	IsPaused bool
	// HasGuests says that runners which are not Paddock's may have jobs in the owner's sets, so that none may go.
	HasGuests bool
	// Capacity is the most jobs that GitHub should assign.
	Capacity int32
	// Notify is called when the status has changed.
	Notify func()
	// KnownID, if it is positive, is the id that the owner's set has had.
	KnownID int64
	// Observe, if set, is given each message of the session.
	Observe func(*github.Message)
}

func (w Wish) wantsSet() bool { return w.Config != nil && !w.IsPaused }

func (w Wish) key() registry.Key { return registry.KeyOf(w.Owner.Namespace, w.Config) }

// labels are the set's, its name first.
func (w Wish) labels() []string { return placement.LabelsOfSet(w.Config, w.Namespace.CommonLabels) }

// hasTargetOf reports whether both wishes are for one name through one credential, or both for none.
func (w Wish) hasTargetOf(other Wish) bool {
	if !w.wantsSet() || !other.wantsSet() {
		return w.wantsSet() == other.wantsSet()
	}
	return AddressOf(w.Config) == AddressOf(other.Config) && w.key() == other.key()
}

// hasTermsOf compares two wishes that have one target.
func (w Wish) hasTermsOf(other Wish) bool {
	return slices.Equal(w.labels(), other.labels()) && reflect.DeepEqual(w.Namespace.Policy, other.Namespace.Policy)
}

// Status is how a set stands.
type Status struct {
	Address Address
	// ID is zero unless runners may join the set.
	ID int64
	// IsStandingBy says that another cluster serves the set, so that the owner should have no runner.
	IsStandingBy bool
	// IsCounted is true while a session keeps the counts below current. Jobs includes
	// the running ones, and both include those that go on in a set which the owner has left.
	IsCounted     bool
	Jobs, Running int32
	// Runners counts those that are registered.
	Runners int32
	// QueuedSince is since when a job has waited with none starting, or zero.
	QueuedSince time.Time
	// State says what is wrong, if anything is. Warning tells of labels that a set which works has not got.
	condition.State
	Warning string
}

// Keeper runs a tender for each owner that wants a set or has one. Its methods answer from memory and the cache.
type Keeper struct {
	Locks       *Locks
	Credentials *credentials.Store
	Registry    *registry.Hub
	// StuckAfter is how long a job may wait beside an idle runner before the statistics are doubted.
	StuckAfter time.Duration

	// mu guards what the tenders share with it too. It is never held across a call to GitHub.
	mu        sync.Mutex
	tenders   map[poolkey.Pool]*tender
	isStopped bool
	running   sync.WaitGroup
}

// Start implements manager.Runnable. As the leader stops it closes every session, so its successor need not.
func (k *Keeper) Start(ctx context.Context) error {
	<-ctx.Done()
	k.mu.Lock()
	k.isStopped = true
	for _, t := range k.tenders {
		t.cancel()
	}
	clear(k.tenders) // No pod may be given a config from here on.
	k.mu.Unlock()
	k.running.Wait()
	return nil
}

// Keep has the owner's sets follow its wish. A wish for them to go must be repeated until that is settled.
func (k *Keeper) Keep(ctx context.Context, wish Wish) (isSettled bool, err error) {
	var locks []Lock
	if wish.Config == nil && !wish.IsPaused {
		if locks, err = k.Locks.of(ctx, k.Locks.Client, wish.Owner); err != nil {
			return false, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	switch t := k.tenders[wish.Owner]; {
	case k.isStopped:
	case t != nil:
		t.update(wish)
	case wish.wantsSet() || len(locks) > 0:
		k.employ(wish)
	default:
		return true, nil
	}
	return wish.wantsSet() || wish.IsPaused, nil
}

// employ must be called with the lock held.
func (k *Keeper) employ(wish Wish) {
	if k.tenders == nil {
		k.tenders = map[poolkey.Pool]*tender{}
	}
	ctx, cancel := context.WithCancel(context.Background())
	t := &tender{
		keeper: k, owner: wish.Owner, cancel: cancel, news: make(chan struct{}, 1), wish: wish,
		started: started{}, ledger: newLedger(), interruptSurvey: func() {}, interruptPoll: func() {},
	}
	k.tenders[wish.Owner] = t
	k.running.Go(func() {
		defer cancel()
		t.run(ctx)
	})
}

// dismiss ends a tender that has finished, unless another wish has come meanwhile.
func (k *Keeper) dismiss(t *tender) (isDismissed bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if isDismissed = t.wish.Config == nil && !t.wish.IsPaused; isDismissed {
		delete(k.tenders, t.owner)
	}
	return isDismissed
}

// connect is repeated before each poll, so that a credential or a right that has gone ends the session.
func (k *Keeper) connect(ctx context.Context, key registry.Key, namespace policy.Namespace) (*github.Client, error) {
	api, err := k.Credentials.Client(ctx, key.Credential)
	if err != nil {
		return nil, err
	}
	movedTo, err := api.Service(key.Scope).Connect(ctx)
	if err != nil || movedTo == "" {
		return api, err
	}
	if denial := namespace.MoveDenial(movedTo, key.Credential.Name); denial != "" {
		return nil, &github.MovedError{From: key.Scope.Name, To: movedTo, Denial: denial}
	}
	return api, nil
}

// ask reads from an owner's tender, with the lock held. Without a tender the answer is zero.
func ask[T any](k *Keeper, owner poolkey.Pool, read func(*tender) T) (answer T) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if t := k.tenders[owner]; t != nil {
		return read(t)
	}
	return answer
}

// Status is that of the owner's set. It is zero if the keeper has not been told of one.
func (k *Keeper) Status(owner poolkey.Pool) Status { return ask(k, owner, (*tender).status) }

// DeletionFailure is why one of an owner's sets could not be deleted at the last try, or nil.
func (k *Keeper) DeletionFailure(owner poolkey.Pool) error {
	return ask(k, owner, func(t *tender) error { return t.deletionFailure })
}

// HasLeft reports whether an ungated pod with that config has joined a set that gets no more jobs.
func (k *Keeper) HasLeft(owner poolkey.Pool, pod *corev1.Pod, config *v1alpha1.RunnerConfig) bool {
	return ask(k, owner, func(t *tender) bool {
		return len(t.left) > 0 && slices.ContainsFunc(t.left, memberOf(pod, config).isIn)
	})
}

// HasSetIn reports whether GitHub has given any pool that uses the credential a set in that scope.
func (k *Keeper) HasSetIn(credential credentials.Ref, scope v1alpha1.Scope) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	return slices.ContainsFunc(slices.Collect(maps.Values(k.tenders)), func(t *tender) bool {
		return t.standing.ID != 0 && t.key.Credential == credential && t.key.Scope == scope
	})
}

// Discount is how many of the jobs that GitHub counts are over, as isLive tells from their runners' pods. The counts
// follow a moment later, and a runner that was started for such a job would cost a registration and a removal.
func (k *Keeper) Discount(owner poolkey.Pool, isLive func(runnerName string) bool) int32 {
	return ask(k, owner, func(t *tender) int32 { return t.started.countOver(isLive, time.Now()) })
}
