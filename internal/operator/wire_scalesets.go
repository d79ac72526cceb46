package operator

import (
	"errors"
	"fmt"

	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/setmetrics"
	"github.com/paddock/paddock/reconcile/pool"
	"github.com/paddock/paddock/reconcile/runnerscaleset"
)

func (p *parts) wireScaleSets(status *pool.StatusWriter) error {
	kind := githubv1alpha1.GroupVersion.WithKind(v1alpha1.KindAutoscalingRunnerSet)
	if _, err := p.manager.GetRESTMapper().RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return fmt.Errorf("--scale-sets needs the CRD in manifests/scale-sets-crd.yaml: %w", err)
	}
	reconciler := &runnerscaleset.Reconciler{
		Engine: p.engine, Status: status, Metrics: &setmetrics.Collector{Namespace: p.Namespace},
		StallAfter: p.tracker.OverflowAfter, Cleanup: p.Pod,
	}
	return errors.Join(ctrlmetrics.Registry.Register(reconciler.Metrics), reconciler.Setup(p.manager))
}
