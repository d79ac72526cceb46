package history

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// KindNone is the kind of the pool, in the operator's namespace, whose queue has the jobs that no pool could run.
const KindNone = "None"

// Queues is how a Queue is stored.
var Queues = state.Format[Queue]{Kind: "queue", Key: "queue.v1.json"}

// Queue is a pool's jobs that wait, run or have just ended. The JSON form is stored in clusters.
type Queue struct {
	// Pool is stored without its namespace, which is the ConfigMap's.
	Pool poolkey.Pool `json:"pool"`
	// Jobs has the queued ones first, in their order. Omitted counts those at its end for which there was no room.
	Jobs    []Entry `json:"jobs,omitempty"`
	Omitted int     `json:"omitted,omitempty"`
	// Hidden has the Digest of each repository that, as GitHub has said, may not use the pool's runner group.
	Hidden []string `json:"hidden,omitempty"`
}

// Digest stands for a repository where a team may ask about it, but should not be told its name.
func Digest(repository string) string {
	sum := sha256.Sum256([]byte(repository))
	return hex.EncodeToString(sum[:8])
}

// Entry is a job in a Queue.
type Entry struct {
	Job
	State State `json:"state"`
	// A queued job has the rest. Reason is the sentence of a placement.Reason.
	Labels     []string `json:"labels,omitempty"`
	Enterprise string   `json:"enterprise,omitempty"`
	IsPersonal bool     `json:"personal,omitempty"`
	Reason     string   `json:"reason,omitempty"`
}

// State is how far a job has come.
type State string

// The states.
const (
	Queued  State = "queued"
	Running State = "running"
	Ended   State = "ended"
)

// NewEntry is the entry for a job that GitHub has told of.
func NewEntry(j job.Job, reason placement.Reason) Entry {
	const maxLabels = 20
	entry := Entry{Job: FromGitHub(j), State: Ended}
	switch j.State {
	case job.Queued:
		entry.State, entry.Reason = Queued, reason.String()
		entry.Enterprise, entry.IsPersonal = j.Enterprise, j.Personal
		for _, label := range j.Labels[:min(len(j.Labels), maxLabels)] {
			entry.Labels = append(entry.Labels, redact.Name(label, v1alpha1.MaxLabelLength))
		}
	case job.Running:
		entry.State = Running
	default:
	}
	return entry
}

// ReadQueue decodes a ConfigMap. One that is damaged, or is something else, is empty.
func ReadQueue(stored *corev1.ConfigMap) Queue {
	queue, _ := Queues.Read(stored)
	queue.Pool.Namespace = stored.Namespace
	return queue
}

// ConfigMap sorts the queue, and encodes as much of it as fits. mark is the installation's.
func (q Queue) ConfigMap(mark string) *corev1.ConfigMap {
	order := []State{Queued, Running, Ended}
	slices.SortFunc(q.Jobs, func(a, b Entry) int {
		return cmp.Or(slices.Index(order, a.State)-slices.Index(order, b.State), a.QueuedAt.Compare(b.QueuedAt),
			cmp.Compare(a.ID, b.ID), cmp.Compare(a.Run, b.Run), cmp.Compare(a.Name, b.Name),
			cmp.Compare(a.Runner, b.Runner))
	})
	const maxHidden = 500
	q.Hidden = q.Hidden[:min(len(q.Hidden), maxHidden)]
	room := maxData - len(state.Encode(Queue{Hidden: q.Hidden}))
	for i, entry := range q.Jobs {
		if room -= len(state.Encode(entry)) + len(","); room < 0 {
			q.Jobs, q.Omitted = q.Jobs[:i], len(q.Jobs)-i
			break
		}
	}
	name := nameOf("paddock-queue-", q.Pool)
	q.Pool.Namespace = ""
	return Queues.New(name, mark, q)
}
