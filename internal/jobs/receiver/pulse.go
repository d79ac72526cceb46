package receiver

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
)

// PulseKind is that of the ConfigMap that a Pulse writes.
const PulseKind state.Kind = "receiver"

const pulseKey = "heard.v1"

// Pulse records, at most once a minute, that the receiver has had a signed delivery.
type Pulse struct {
	Client          client.Client
	Namespace, Mark string

	notedAt atomic.Int64
}

// Note returns at once.
func (p *Pulse) Note() {
	now, last := time.Now(), p.notedAt.Load()
	if now.Sub(time.Unix(last, 0)) < time.Minute || !p.notedAt.CompareAndSwap(last, now.Unix()) {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(context.Background(), recordTimeout)
		defer cancel()
		stored := PulseKind.Empty(client.ObjectKey{Namespace: p.Namespace, Name: "paddock-receiver-" + p.Mark}, p.Mark)
		stored.Data = map[string]string{pulseKey: now.UTC().Format(time.RFC3339)}
		if err := state.Overwrite(ctx, p.Client, stored); err != nil && !state.IsRace(err) {
			ctrl.Log.WithName("receiver").Error(err, "The time of the last delivery could not be recorded")
		}
	}()
}

// LastHeard is the latest time that any of these ConfigMaps records, or zero.
func LastHeard(stored []corev1.ConfigMap) (last time.Time) {
	for i := range stored {
		if at, _ := time.Parse(time.RFC3339, stored[i].Data[pulseKey]); at.After(last) {
			last = at
		}
	}
	return last
}
