package scaleset

import (
	"context"
	"slices"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/pause"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
	"github.com/paddock/paddock/internal/model/condition"
)

const (
	// closeTimeout bounds what a stopping leader spends on a session.
	closeTimeout = 5 * time.Second
	// leastPoll keeps a service that answers every poll at once, with nothing, from being asked without pause.
	leastPoll = time.Second
	// lastPoll is how long the poll that asks for no more jobs gets to reach GitHub, which does not answer it.
	lastPoll = 2 * time.Second
)

// listener is one open session. Once it is started, it reads the set's messages.
type listener struct {
	tender  *tender
	api     *github.Client
	service *github.Service
	setID   int64
	session *github.Session

	key        registry.Key
	mayStandBy bool
	// since is when it was started, and lookedAt when it last looked for another cluster's jobs.
	since, lookedAt time.Time
	stop            context.CancelFunc
	// done is nil until it is started. err is why it has ended, and nil if the session should simply be replaced.
	done chan struct{}
	err  error
}

func (t *tender) startListening(ctx context.Context, wish Wish) {
	l := t.listener
	if t.demand.setID != l.setID {
		t.demand = demand{setID: l.setID}
	}
	clear(t.demand.waiting) // Notices of their ends may have been lost with the last session.
	ctx, l.stop = context.WithCancel(ctx)
	l.key, l.mayStandBy, l.since, l.done = wish.key(), wish.mayStandBy(), time.Now(), make(chan struct{})
	go func() {
		l.err = l.listen(ctx)
		t.change(func() { t.counts.IsCounted, t.counts.State = false, condition.State{} })
		close(l.done)
		t.signal()
	}()
}

// hasEnded may be asked of nil.
func (l *listener) hasEnded() bool {
	if l == nil {
		return false
	}
	select {
	case <-l.done:
		return true
	default:
		return false
	}
}

func (l *listener) halt() {
	if l.done != nil {
		l.stop()
		<-l.done
	}
}

// hangUp asks for no more jobs before it closes the session. GitHub may otherwise go on
// assigning as many as the last poll asked for, and those would wait for a set that starts no runner.
func (t *tender) hangUp(ctx context.Context) {
	t.listener.halt()
	polling, cancel := context.WithTimeout(ctx, lastPoll)
	defer cancel()
	_, _ = t.listener.session.Poll(polling, 0) // If that fails, GitHub withdraws such jobs after some minutes.
	t.closeSession(ctx)
}

func (t *tender) closeSession(ctx context.Context) {
	l := t.listener
	if t.listener = nil; l == nil {
		return
	}
	l.halt()
	endSession(ctx, l.service, l.setID, l.session.ID)
}

func endSession(ctx context.Context, service *github.Service, setID int64, session string) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), closeTimeout)
	defer cancel()
	if err := service.CloseSession(ctx, setID, session); err != nil {
		ctrl.Log.WithName("scaleset").V(1).Info("A session is left to its successor", "error", err.Error())
	}
}

func (l *listener) listen(ctx context.Context) error {
	t, session := l.tender, l.session
	l.lookElsewhere(ctx, time.Now())
	l.hear(&github.Message{Statistics: session.Statistics})
	for ctx.Err() == nil {
		polling, wish := t.interruptible(ctx, &t.interruptPoll)
		if current, err := t.keeper.connect(ctx, l.key, wish.Namespace); err != nil || current != l.api {
			return err
		}
		now := time.Now()
		if since := t.demand.ignoredSince; !since.IsZero() &&
			min(now.Sub(since), now.Sub(l.since)) >= t.keeper.StuckAfter {
			return nil
		}
		message, err := session.Poll(polling, wish.Capacity)
		if err != nil && polling.Err() == nil {
			return err
		}
		l.lookElsewhere(ctx, time.Now())
		if l.hear(message); message == nil {
			pause.Sleep(polling, leastPoll-time.Since(now), nil)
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

func (l *listener) hear(message *github.Message) {
	now, t, d := time.Now(), l.tender, &l.tender.demand
	if d.hear(message, now); message != nil {
		message.Notices = slices.DeleteFunc(message.Notices, func(notice github.Notice) bool {
			return t.keeper.installation().IsAnothers(notice.RunnerName) // That cluster records its own jobs.
		})
		t.keeper.Registry.Scope(l.key).Hear(message.Notices)
	}
	counts := Status{IsCounted: true, QueuedSince: d.queuedSince, Runners: d.statistics.RegisteredRunners}
	counts.Jobs, counts.Running = d.jobsHere()
	if counts.Message = d.doubt(now, t.keeper.StuckAfter); counts.Message != "" {
		counts.Reason = v1alpha1.ReasonStatisticsStuck
	}
	t.change(func() {
		if message != nil {
			t.ledger.hear(message.Notices, l.api.Host(), now)
		}
		if t.standing.ID != l.setID { // It is about to be hung up.
			return
		}
		if t.counts = counts; message != nil && t.wish.Observe != nil {
			t.started.hear(message.Notices)
			t.wish.Observe(message)
		}
	})
}
