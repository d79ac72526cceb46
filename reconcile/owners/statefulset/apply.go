package statefulset

import (
	"context"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/trial"
	"github.com/paddock/paddock/reconcile/controller"
)

const (
	// annotationLayout hashes the fields that a StatefulSet cannot change.
	annotationLayout  = "actions.summerwind.dev/layout-hash"
	annotationRetried = "actions.summerwind.dev/retried-at"
)

// written is the last StatefulSet that this operator stored, and the RunnerSet generation that it stands for.
// It stands in for a cache that is behind, and shows when someone else has edited the StatefulSet.
type written struct {
	set        *appsv1.StatefulSet
	generation int64
}

func (o *runnerSetOwner) lastWritten() written {
	last := o.memory.written
	if o.set == nil || last.set == nil || last.set.UID != o.set.UID {
		return written{set: &appsv1.StatefulSet{}}
	}
	return last
}

func (o *runnerSetOwner) catchUp() {
	if last := o.lastWritten(); o.set != nil && last.set.Generation > o.set.Generation {
		o.set = last.set
	}
}

// applyTemplate comes before the pool's pass, so that an outdated pod which that deletes comes back updated.
func (o *runnerSetOwner) applyTemplate(ctx context.Context) error {
	o.desired = podtemplate.StatefulSet(o.runnerSet, o.Defaults)
	o.desired.Annotations = map[string]string{annotationLayout: podtemplate.LayoutHash(&o.desired.Spec)}
	if o.runnerSet.HasSizes() {
		return nil
	}
	findings := o.runnerSet.Validate(o.Namespace.Policy)
	o.problem = condition.FromFindings(findings)
	if o.problem.IsSet() || !o.Namespace.OptedIn || o.Namespace.Terminating || o.isDeleted() {
		return nil
	}
	var err error
	switch last := o.lastWritten(); {
	case o.set == nil:
		err = o.create(ctx, len(findings.Denials) == 0 && !o.runnerSet.Spec.Suspend)
	case o.mustRecreate():
		// The old set is not drained for a new one that would be refused.
		if err = o.Client.Create(ctx, o.desired.DeepCopy(), client.DryRunAll); apierrors.IsAlreadyExists(err) {
			err = o.checkPod(ctx)
		}
	case last.generation != o.runnerSet.Generation || last.set.Generation != o.set.Generation:
		err = o.update(ctx)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		o.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the API server refuses the StatefulSet: %v", err)
		return nil
	}
	return err
}

func (o *runnerSetOwner) create(ctx context.Context, allowed bool) error {
	set := o.desired.DeepCopy()
	if set.Spec.Replicas = new(int32(0)); allowed {
		set.Spec.Replicas = new(o.replicas())
	}
	if err := o.Client.Create(ctx, set); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	o.set = set
	o.memory.written = written{set, o.runnerSet.Generation}
	return nil
}

// checkPod returns the API server's own objections to a pod of a new template. Older versions of Kubernetes, such as
// 1.30, store a StatefulSet without checking its template, and good runners would make way for pods that cannot come.
func (o *runnerSetOwner) checkPod(ctx context.Context) error {
	if podtemplate.Hash(&o.desired.Spec.Template) == podtemplate.Hash(&o.set.Spec.Template) {
		return nil
	}
	set := o.desired.DeepCopy()
	set.UID = o.set.UID
	return trial.Malformed(ctx, o.Client, podtemplate.StatefulSetPod(set, 0)) // The pool reports any other refusal.
}

func (o *runnerSetOwner) update(ctx context.Context) error {
	if err := o.checkPod(ctx); err != nil {
		return err
	}
	spec := o.desired.Spec
	err := o.patch(ctx,
		controller.Field("/spec/template", spec.Template),
		controller.Field("/spec/updateStrategy", spec.UpdateStrategy),
		controller.Field("/spec/minReadySeconds", spec.MinReadySeconds),
		controller.Field("/spec/persistentVolumeClaimRetentionPolicy",
			ptr.Deref(spec.PersistentVolumeClaimRetentionPolicy,
				appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{})))
	if err == nil {
		o.memory.written = written{o.set, o.runnerSet.Generation}
	}
	return err
}

func (o *runnerSetOwner) patch(ctx context.Context, operations ...jsonpatch.Operation) error {
	last := o.lastWritten()
	set, err := controller.SetFields(ctx, o.Client, o.set, operations)
	if err != nil {
		return err
	}
	if last.set.Generation != o.set.Generation {
		last.generation = 0 // Someone else's edit is still to be undone.
	}
	o.set = set
	o.memory.written = written{set, last.generation}
	return nil
}

func setAnnotation(key, value string) jsonpatch.Operation {
	return controller.Field("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), value)
}
