package statefulset

import (
	"context"
	"encoding/json"
	"strings"
	"sync"

	"gomodules.xyz/jsonpatch/v2"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/podtemplate"
	"github.com/paddock/paddock/reconcile/condition"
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

type writtenSets struct{ entries sync.Map }

func (w *writtenSets) get(name types.NamespacedName) written {
	entry, _ := w.entries.Load(name)
	last, _ := entry.(written)
	return last
}

func (w *writtenSets) put(last written) { w.entries.Store(client.ObjectKeyFromObject(last.set), last) }

func (w *writtenSets) forget(name types.NamespacedName) { w.entries.Delete(name) }

func (p *runnerSetPass) lastWritten() written {
	last := p.written.get(client.ObjectKeyFromObject(p.runnerSet))
	if p.set == nil || last.set == nil || last.set.UID != p.set.UID {
		return written{set: &appsv1.StatefulSet{}}
	}
	return last
}

func (p *runnerSetPass) catchUp() {
	if last := p.lastWritten(); p.set != nil && last.set.Generation > p.set.Generation {
		p.set = last.set
	}
}

// applyTemplate comes before the pool's pass, so that an outdated pod which that deletes comes back updated.
func (p *runnerSetPass) applyTemplate(ctx context.Context) error {
	p.desired = podtemplate.StatefulSet(p.runnerSet, p.Defaults)
	p.desired.Annotations = map[string]string{annotationLayout: podtemplate.LayoutHash(&p.desired.Spec)}
	findings := p.runnerSet.Validate(p.namespace.Policy)
	if p.problem = condition.FromFindings(findings); p.problem.IsSet() || !p.namespace.OptedIn || p.namespace.Terminating || p.isDeleted() {
		return nil
	}
	var err error
	switch last := p.lastWritten(); {
	case p.set == nil:
		err = p.create(ctx, len(findings.Denials) == 0)
	case p.mustRecreate():
		// The old set is not drained for a new one that would be refused.
		trial := p.desired.DeepCopy()
		if err = p.Client.Create(ctx, trial, client.DryRunAll); apierrors.IsAlreadyExists(err) {
			err = nil
		}
	case last.generation != p.runnerSet.Generation || last.set.Generation != p.set.Generation:
		err = p.update(ctx)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		p.problem = condition.New(v1alpha1.ReasonInvalidSpec, "the API server refuses the StatefulSet: %v", err)
		return nil
	}
	return err
}

func (p *runnerSetPass) create(ctx context.Context, allowed bool) error {
	set := p.desired.DeepCopy()
	if set.Spec.Replicas = new(int32(0)); allowed {
		set.Spec.Replicas = new(p.replicas())
	}
	if err := p.Client.Create(ctx, set); err != nil {
		return client.IgnoreAlreadyExists(err)
	}
	p.set = set
	p.written.put(written{set, p.runnerSet.Generation})
	return nil
}

func (p *runnerSetPass) update(ctx context.Context) error {
	spec := p.desired.Spec
	err := p.patch(ctx,
		setField("/spec/template", spec.Template),
		setField("/spec/updateStrategy", spec.UpdateStrategy),
		setField("/spec/minReadySeconds", spec.MinReadySeconds),
		setField("/spec/persistentVolumeClaimRetentionPolicy", orEmpty(spec.PersistentVolumeClaimRetentionPolicy)))
	if err == nil {
		p.written.put(written{p.set, p.runnerSet.Generation})
	}
	return err
}

func orEmpty[T any](value *T) *T {
	if value == nil {
		return new(T)
	}
	return value
}

// patch replaces whole fields. An update would keep losing to the StatefulSet controller's status writes.
func (p *runnerSetPass) patch(ctx context.Context, operations ...jsonpatch.Operation) error {
	last := p.lastWritten()
	data, err := json.Marshal(append([]jsonpatch.Operation{jsonpatch.NewOperation("replace", "/metadata/uid", p.set.UID)}, operations...))
	if err != nil {
		return err
	}
	set := &appsv1.StatefulSet{}
	set.Namespace, set.Name = p.set.Namespace, p.set.Name
	if err := p.Client.Patch(ctx, set, client.RawPatch(types.JSONPatchType, data)); err != nil {
		return err
	}
	if last.set.Generation != p.set.Generation {
		last.generation = 0 // Someone else's edit is still to be undone.
	}
	p.set = set
	p.written.put(written{set, last.generation})
	return nil
}

func setField[T any](path string, value T) jsonpatch.Operation {
	return jsonpatch.NewOperation("add", path, value)
}

func setAnnotation(key, value string) jsonpatch.Operation {
	return setField("/metadata/annotations/"+strings.ReplaceAll(key, "/", "~1"), value)
}
