package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs"
)

func (p *parts) wireReceiver(ctx context.Context) error {
	// Any replica may be asked for the job on a runner, whether or not it receives events.
	if err := p.cacheEverywhere(ctx, &corev1.ConfigMap{}); err != nil || p.ReceiverAddr == "" {
		return err
	}
	receiver, err := p.server.receiver(jobs.Receiver{Secret: []byte(p.ReceiverSecret), Record: p.tracker.Record})
	if err != nil {
		return err
	}
	return errors.Join(
		p.cacheEverywhere(ctx, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
			&v1alpha1.RunnerDeployment{}),
		p.manager.Add(receiver))
}
