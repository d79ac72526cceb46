package certs

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Renewals logs a Certificate's trouble as it changes, which can be days before admission would fail.
type Renewals struct {
	Live        client.Reader
	Certificate client.ObjectKey
	Interval    time.Duration
}

// NeedLeaderElection implements manager.LeaderElectionRunnable: any replica's log may be the one that is read.
func (Renewals) NeedLeaderElection() bool { return false }

// Start implements manager.Runnable.
func (r Renewals) Start(ctx context.Context) error {
	log, last := ctrl.Log.WithName("certs"), ""
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		switch trouble, err := Trouble(ctx, r.Live, r.Certificate); {
		case err != nil || trouble == last:
		case trouble == "":
			last = ""
			log.Info("cert-manager keeps the serving certificate current again")
		default:
			last = trouble
			log.Info("The serving certificate needs attention: " + trouble)
		}
	}, r.Interval)
	return nil
}
