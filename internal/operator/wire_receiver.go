package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs"
)

func (p *parts) wireReceiver(ctx context.Context) error {
	if p.ReceiverAddr == "" {
		return nil
	}
	pulse := &jobs.Pulse{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark}
	receiver, err := p.server.receiver(
		jobs.Receiver{Secret: []byte(p.ReceiverSecret), Record: p.tracker.Record, Heard: pulse.Note})
	if err != nil {
		return err
	}
	return errors.Join(
		p.cacheEverywhere(ctx, &corev1.ConfigMap{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
			&v1alpha1.RunnerDeployment{}),
		p.manager.Add(receiver))
}
