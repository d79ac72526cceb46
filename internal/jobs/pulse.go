package jobs

import (
	"context"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

const (
	// PulseLabelValue is the value of v1alpha1.LabelState on the ConfigMap that a Pulse writes.
	PulseLabelValue = "receiver"
	pulseKey        = "heard.v1"
)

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
		stored := &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{
				Namespace: p.Namespace, Name: "paddock-receiver-" + p.Mark,
				Labels: map[string]string{v1alpha1.LabelInstallation: p.Mark, v1alpha1.LabelState: PulseLabelValue},
			},
			Data: map[string]string{pulseKey: now.UTC().Format(time.RFC3339)},
		}
		err := p.Client.Update(ctx, stored)
		if apierrors.IsNotFound(err) {
			err = client.IgnoreAlreadyExists(p.Client.Create(ctx, stored))
		}
		if err != nil {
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
