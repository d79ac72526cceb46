package decide

import (
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/podlog"
)

// Memory is what a pool remembers between steps. Losing it costs time, never a job.
type Memory struct {
	// Backoff, State and HasShrunk are stored in the cluster, and put back here after a restart.
	Backoff record.Backoff
	State   condition.State
	// HasShrunk is true from a scale-down until the holes that it left have closed.
	HasShrunk bool

	created, lastPod time.Time
	pods             map[types.UID]*podMemory
	health

	lastDesired  int
	lastRetired  time.Time
	lastReinject time.Time
	// parkedSince is since when there have been gated pods beyond the pool's size, or zero.
	parkedSince time.Time
	// cappedSince and pacedSince are since when those limits have held runners back, or zero.
	cappedSince, pacedSince time.Time
	// shutOutSince is since when the cap has had no room for a ready pod while none was about to be freed, or zero.
	shutOutSince time.Time
	// lastNeglect is when a runner was last replaced for leaving a job waiting.
	lastNeglect time.Time
	// blindEnds counts the runners in a row that ended without a job while lists failed.
	blindEnds      int
	lastBlindStart time.Time

	// missingSince is by slot. refusal is the cluster's answer to the last trial of a missing pod.
	missingSince map[int]time.Time
	lastTrial    time.Time
	refusal      condition.State
	lastRefused  time.Time
	nameWasTaken bool

	announced     map[condition.State]time.Time
	lastAnnounced time.Time
}

// health is what has been learned about the current spec. Another spec starts with none of it.
type health struct {
	specSince time.Time
	// unseenEnds counts the runners in a row that ended without ever having been seen online.
	unseenEnds int
	lastOnline time.Time
	// lastWork is when a runner was last seen at work, with no failure since.
	lastWork time.Time
	// lastWords are those of the last runner that failed.
	lastWords      podlog.Words
	newRunnerWorks bool
	// hasLostNewRunner is true from the loss of an updated pod until another comes online.
	hasLostNewRunner bool
	// proven holds the slots in which a runner has worked.
	proven   map[int]bool
	losses   map[int]losses
	setbacks map[int]setback
	issuing  issuing
	// lastSound is when the newest runner that has had a job or stayed online got its node.
	lastSound time.Time
	// stuckAt is when the pool last found that its pods hold room under the cap, and cannot start.
	stuckAt time.Time
}

func newHealth(since time.Time) health {
	return health{specSince: since, proven: map[int]bool{}, losses: map[int]losses{}, setbacks: map[int]setback{}}
}

// podMemory bridges the time until the cache shows a write, and holds what GitHub has shown of a runner.
type podMemory struct {
	slot      int
	lastSeen  time.Time
	ungatedAt time.Time
	removed   bool
	// ungateFailedAt is when its ungating last failed. It holds a place at GitHub, and may have started all the same.
	ungateFailedAt time.Time
	// ownRefusal is what was wrong with this very pod when, at refusedAt, it could not be given a credential.
	ownRefusal condition.State
	refusedAt  time.Time
	// stuck is why it is not waited for.
	stuck setback
	// isStudied is true while the runner is watched by name, or its log is followed.
	isStudied bool

	// isMutedHere is true once this pool has muted the runner. mutedSince is the first step after anyone last did.
	isMutedHere bool
	mutedSince  time.Time
	// jobStartedAt is the latest start of a job that is known of a pod that is waited for, which was asked at timedAt.
	jobStartedAt, timedAt time.Time

	everOnline  bool
	firstOnline time.Time
	// isPresumed is true while it counts as online only because it stays up, and nobody says otherwise.
	isPresumed, hasUnreadableLog bool
	// cannotConnect is true once its log has said so. It then takes evidence to count as online.
	cannotConnect bool
	// isHeardOnline is true once its log has shown it online, which may be all that tells so where no list does.
	isHeardOnline bool
	// heardOnlineAt is when such a runner first counted as online.
	heardOnlineAt time.Time
	// Each of these is zero while the pod is not in that state. A free runner is listed, and has no job.
	onlineSince, offlineSince, unlistedSince time.Time
	busySince, freeSince                     time.Time
	awaitedSince, surplusSince               time.Time
	// firstBusy and lastBusy are signs of a job, and vetoedAt is the last that stopped a removal.
	firstBusy, lastBusy, vetoedAt time.Time
	questionedAt, markedAt        time.Time
	checked                       checked

	// exitedAt is when the runner was found to have exited, and exit what to report if that was a failure.
	exitedAt time.Time
	exit     startFailure
}

// NewMemory is the memory of a pool that is first seen now.
func NewMemory(now time.Time) *Memory {
	return &Memory{
		created: now, pods: map[types.UID]*podMemory{}, announced: map[condition.State]time.Time{},
		health: newHealth(time.Time{}),
	}
}

// hasFailures reports whether a runner has failed or been lost, with no sign since that the spec works.
func (m *Memory) hasFailures() bool { return m.Backoff.Failures+m.unseenEnds > 0 || m.hasLostNewRunner }

// recall copies the snapshot's pods, and joins each to its memory.
func (d *Decision) recall(pods []Pod) []*Pod {
	copies, recalled := append([]Pod(nil), pods...), make([]*Pod, len(pods))
	for i := range copies {
		pod := &copies[i]
		if pod.podMemory = d.memory.pods[pod.Object.UID]; pod.podMemory == nil {
			pod.podMemory = &podMemory{slot: pod.Slot}
			d.memory.pods[pod.Object.UID] = pod.podMemory
		}
		pod.lastSeen, recalled[i] = d.now, pod
	}
	return recalled
}

// forget drops the pods that are gone, and says when the pool has neither pods nor an owner.
func (d *Decision) forget() {
	m := d.memory
	if len(d.pods) > 0 {
		m.lastPod = d.now
	}
	isGone := d.isVacant() && len(d.outcome.Unjudged) == 0
	for uid, known := range m.pods {
		// Event handlers run behind the cache, so news of a pod's end can come after the pod has gone.
		if isGone || d.now.Sub(known.lastSeen) > 5*time.Second {
			d.endStudy(uid, known)
			delete(m.pods, uid)
		}
	}
	// Between two pods, a pool whose owner cannot be read looks the same as one that is gone.
	mayReturn := m.Backoff.Failures+m.unseenEnds > 0 && d.Group.IsLoose()
	if isGone && (!mayReturn || d.hasLasted(m.lastPod, time.Minute)) {
		d.outcome.IsGone, d.outcome.RequeueAfter = true, 0
	}
}

// isVacant reports whether the pool has no pods, and no owner that is this installation's.
func (d *Decision) isVacant() bool {
	return len(d.pods) == 0 && (!d.Owner.Exists || d.Namespace.Foreign)
}

func (d *Decision) endStudy(uid types.UID, known *podMemory) {
	if known.isStudied {
		known.isStudied, d.outcome.EndStudy = false, append(d.outcome.EndStudy, uid)
	}
}
