package scaleset

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/pause"
	"github.com/paddock/paddock/internal/registry"
)

const (
	longestPause = 30 * time.Second
	// closeTimeout bounds what a stopping leader spends on a session.
	closeTimeout = 5 * time.Second
	// leastPoll keeps a service that answers every poll at once, with nothing, from being asked without pause.
	leastPoll = time.Second
)

// listener keeps one owner's set, and reads its queue.
type listener struct {
	keeper *Keeper
	owner  Owner
	key    registry.Key
	stop   context.CancelFunc
	done   chan struct{}
	demand demand

	mu      sync.Mutex
	wish    Wish
	status  Status
	started started
	ledger  ledger
	// interrupt ends the wait that is under way, so that a changed wish takes effect.
	interrupt context.CancelFunc
}

func newListener(k *Keeper, owner Owner, wish Wish, stop context.CancelFunc) *listener {
	l := &listener{
		keeper: k, owner: owner, key: registry.KeyOf(owner.Namespace, wish.Config), done: make(chan struct{}),
		wish: wish, status: Status{Address: AddressOf(wish.Config)}, interrupt: func() {}, started: started{},
		ledger: newLedger(),
	}
	l.stop = func() {
		stop()
		l.mu.Lock()
		defer l.mu.Unlock()
		l.status = Status{} // No pod may be given a config from here on.
	}
	return l
}

// update takes a new wish, and reports false if that needs another listener.
func (l *listener) update(wish Wish) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.status.Address != AddressOf(wish.Config) || l.key != registry.KeyOf(l.owner.Namespace, wish.Config) ||
		!slices.Equal(l.wish.labels(), wish.labels()) {
		return false
	}
	if wish.Capacity != l.wish.Capacity && l.status.IsCounted || !reflect.DeepEqual(wish.Policy, l.wish.Policy) {
		l.interrupt()
	}
	l.wish = wish
	return true
}

func (l *listener) hasSet() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status.ID != 0
}

// interruptible returns the wish, and a context that ends when that changes.
func (l *listener) interruptible(ctx context.Context) (context.Context, Wish) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.interrupt()
	ctx, l.interrupt = context.WithCancel(ctx)
	return ctx, l.wish
}

// publish changes the status, and tells whoever it matters to.
func (l *listener) publish(ctx context.Context, change func(*Status)) {
	l.mu.Lock()
	before := l.status
	if ctx.Err() == nil {
		change(&l.status)
	}
	after, notify := l.status, l.wish.Notify
	l.mu.Unlock()
	if after != before {
		notify()
	}
	if after.ID != before.ID || after.Reason != before.Reason {
		l.keeper.Registry.Scope(l.key).WakePools()
	}
}

func (l *listener) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; failures++ {
		began := time.Now()
		err := l.serve(ctx)
		if time.Since(began) > longestPause {
			failures = 0
		}
		delay := pause.Doubled(time.Second, failures, longestPause)
		if err != nil {
			failure := explain(err)
			delay = max(delay, time.Until(failure.RetryAt))
			l.publish(ctx, func(s *Status) {
				s.IsCounted, s.Reason = false, failure.Reason
				s.Message = fmt.Sprintf("%s %s: %v", l.key.Scope.Kind, l.key.Scope.Name, failure)
				if failure.Reason.NeedsAction() || failure.Reason == v1alpha1.ReasonScaleSetLost {
					s.ID = 0
				}
			})
		}
		waiting, _ := l.interruptible(ctx)
		wait(waiting, delay)
	}
}

func wait(ctx context.Context, duration time.Duration) {
	if duration > 0 {
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
	}
}

var errLost = &github.Error{
	Reason: v1alpha1.ReasonScaleSetLost, Message: "GitHub has dropped the scale set; Paddock makes it again",
}

// explain gives the service's own errors a reason, and says what becomes of them.
func explain(err error) *github.Error {
	switch {
	case github.HasKind(err, github.KindSessionConflict):
		return &github.Error{Reason: v1alpha1.ReasonSessionConflict, Message: "another session reads the scale set's " +
			"queue; stop any other controller that uses the set, and Paddock takes over once that session has ended"}
	case github.HasKind(err, github.KindSetNotFound):
		return errLost
	case github.HasKind(err, github.KindSessionExpired, github.KindAdmin):
		return &github.Error{
			Reason: v1alpha1.ReasonGitHubUnavailable, Message: "GitHub has ended the session; Paddock opens another",
		}
	default:
		return github.AsError(err)
	}
}

// connect is repeated before each poll, so that a credential or a right that has gone ends the session.
func (l *listener) connect(ctx context.Context, wish Wish) (*github.Client, error) {
	api, err := l.keeper.Credentials.Client(ctx, l.key.Credential)
	if err != nil {
		return nil, err
	}
	movedTo, err := api.Service(l.key.Scope).Connect(ctx)
	if err != nil || movedTo == "" {
		return api, err
	}
	if denial := wish.Policy.ScopeDenial(v1alpha1.ParseScope(movedTo), l.key.Credential.Name); denial != "" {
		moved := &github.MovedError{From: l.key.Scope.Name, To: movedTo}
		return nil, &github.Error{Reason: v1alpha1.ReasonRepositoryMoved, Message: moved.Error() + ", and " + denial}
	}
	return api, nil
}

// serve holds one session. It returns nil when that should simply be replaced.
func (l *listener) serve(ctx context.Context) error {
	_, wish := l.interruptible(ctx)
	api, err := l.connect(ctx, wish)
	if err != nil {
		return err
	}
	service := api.Service(l.key.Scope)
	claim, err := l.establish(ctx, service, api.Host(), wish)
	if err != nil {
		return err
	}
	wasTentative, announce := claim.IsTentative, func(s *Status) { s.ID, s.Claim = claim.ID, claim.ObjectName() }
	if !wasTentative {
		l.publish(ctx, announce)
	}
	session, err := l.open(ctx, service, claim)
	if session != nil {
		defer l.close(ctx, service, claim)
	}
	if err == nil && wasTentative { // Now the set may be changed.
		_, err = l.establish(ctx, service, api.Host(), wish)
	}
	if err != nil {
		return err
	}
	l.publish(ctx, announce)
	clear(l.demand.waiting) // Notices of their ends may have been lost with the last session.
	return l.listen(ctx, api, session)
}

func (l *listener) close(ctx context.Context, service *github.Service, claim *Claim) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if err := service.CloseSession(ctx, claim.ID, claim.Session); err != nil {
		ctrl.Log.WithName("scaleset").V(1).Info("A session is left to its successor", "error", err.Error())
	}
}

func (l *listener) listen(ctx context.Context, api *github.Client, session *github.Session) error {
	l.hear(ctx, api.Host(), &github.Message{Statistics: session.Statistics})
	for openedAt := time.Now(); ctx.Err() == nil; {
		polling, wish := l.interruptible(ctx)
		if current, err := l.connect(ctx, wish); err != nil || current != api {
			return err
		}
		now := time.Now()
		if since := l.demand.ignoredSince; !since.IsZero() &&
			min(now.Sub(since), now.Sub(openedAt)) >= l.keeper.StuckAfter {
			return nil
		}
		message, err := session.Poll(polling, wish.Capacity)
		if err != nil && polling.Err() == nil {
			return err
		}
		if l.hear(ctx, api.Host(), message); message == nil {
			wait(polling, leastPoll-time.Since(now))
			continue
		}
		// In this order a crash loses nothing, since a message comes again until it is acknowledged.
		if err := session.Acquire(ctx, message); err != nil {
			return err
		}
		if err := session.Acknowledge(ctx, message); err != nil {
			return err
		}
	}
	return nil
}

func (l *listener) hear(ctx context.Context, host string, message *github.Message) {
	now, d := time.Now(), &l.demand
	if d.hear(message, now); message != nil {
		l.keeper.Registry.Scope(l.key).Hear(message.Notices)
	}
	l.publish(ctx, func(s *Status) {
		s.IsCounted, s.QueuedSince, s.Runners, s.Reason = true, d.queuedSince, d.statistics.RegisteredRunners, ""
		if s.Jobs, s.Running = d.jobs(); message != nil {
			l.ledger.hear(message.Notices, host, now)
		}
		if message != nil && l.wish.Observe != nil {
			l.started.hear(message.Notices)
			l.wish.Observe(message)
		}
		if s.Message = d.doubt(now, l.keeper.StuckAfter); s.Message != "" {
			s.Reason = v1alpha1.ReasonStatisticsStuck
		}
	})
}
