package operator

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs"
)

func (p *parts) wireReceiver(ctx context.Context) error {
	if p.ReceiverAddr == "" {
		return nil
	}
	pulse := &jobs.Pulse{Client: p.cached, Namespace: p.Namespace, Mark: p.installation.Mark}
	secret := &jobs.SigningSecret{
		Given: p.ReceiverSecret, Live: p.live, Interval: p.CredentialRefresh,
		Name: client.ObjectKey{Namespace: p.Namespace, Name: p.ReceiverSecretName},
	}
	secret.Load(ctx) // Before the first delivery, which GitHub would not send again.
	receiver, err := p.server.receiver(
		jobs.Receiver{Secret: secret.Current, Record: p.tracker.Record, Heard: pulse.Note})
	if err != nil {
		return err
	}
	return errors.Join(
		p.cacheEverywhere(ctx, &corev1.ConfigMap{}, &v1alpha1.HorizontalRunnerAutoscaler{}, &v1alpha1.RunnerSet{},
			&v1alpha1.RunnerDeployment{}),
		p.manager.Add(secret), p.manager.Add(receiver))
}
