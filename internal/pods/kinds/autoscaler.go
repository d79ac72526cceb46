package kinds

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/schedule"
)

// builtInPrefix has a slash, so no HorizontalRunnerAutoscaler shares its name with a built-in autoscaler.
const builtInPrefix = "runnerset/"

// Autoscaler sizes one pool. It is a HorizontalRunnerAutoscaler, or else built in: a RunnerSet's spec.autoscaling.
// It shares the object's memory, so its fields must not be changed.
type Autoscaler struct {
	Object          client.Object
	IsBuiltIn       bool
	Namespace, Name string
	Generation      int64
	Spec            v1alpha1.HorizontalRunnerAutoscalerSpec
	Status          v1alpha1.HorizontalRunnerAutoscalerStatus
}

// AutoscalerIn returns nil for an object that holds none. A RunnerSet with sizes leaves that to each size's pool.
func AutoscalerIn(object client.Object) *Autoscaler {
	a := Autoscaler{
		Object: object, Namespace: object.GetNamespace(), Name: object.GetName(), Generation: object.GetGeneration(),
	}
	switch object := object.(type) {
	case *v1alpha1.HorizontalRunnerAutoscaler:
		a.Spec, a.Status = object.Spec, object.Status
	case *v1alpha1.RunnerSet:
		if object.Spec.Autoscaling == nil || object.HasSizes() {
			return nil
		}
		a.IsBuiltIn, a.Name, a.Spec = true, builtInPrefix+object.Name, object.AutoscalerSpec()
		if object.Status.Autoscaling != nil {
			a.Status = *object.Status.Autoscaling
		}
	default:
		return nil
	}
	return &a
}

// AutoscalersIn are those that the items of a list of any kind hold.
func AutoscalersIn(list client.ObjectList) (all []*Autoscaler) {
	for _, object := range Items(list) {
		if a := AutoscalerIn(object); a != nil {
			all = append(all, a)
		}
	}
	return all
}

// HolderOf gives an empty object of the kind that holds the autoscaler with that key, and the object's own key.
func HolderOf(autoscaler types.NamespacedName) (client.Object, client.ObjectKey) {
	if name, isBuiltIn := strings.CutPrefix(autoscaler.Name, builtInPrefix); isBuiltIn {
		return &v1alpha1.RunnerSet{}, client.ObjectKey{Namespace: autoscaler.Namespace, Name: name}
	}
	return &v1alpha1.HorizontalRunnerAutoscaler{}, autoscaler
}

// Key names the autoscaler.
func (a *Autoscaler) Key() types.NamespacedName {
	return types.NamespacedName{Namespace: a.Namespace, Name: a.Name}
}

// TargetKey names the pool that it sizes.
func (a *Autoscaler) TargetKey() poolkey.Pool {
	return poolkey.Pool{Kind: a.Spec.TargetKind(), Namespace: a.Namespace, Name: a.Spec.ScaleTargetRef.Name}
}

// Reference names the object in which a user has written it, as kubectl takes it. For a size that is its pool.
func (a *Autoscaler) Reference() string {
	if set, isBuiltIn := a.Object.(*v1alpha1.RunnerSet); isBuiltIn {
		return builtInPrefix + cmp.Or(set.SizeOf(), set.Name)
	}
	return "hra/" + a.Name
}

// Patch is the merge patch of that object which sets some of its fields, such as `"maxReplicas": 9`.
func (a *Autoscaler) Patch(fields string) string {
	if set, isBuiltIn := a.Object.(*v1alpha1.RunnerSet); isBuiltIn && set.SizeOf() != "" {
		fields = fmt.Sprintf(`"perSize": {%q: {%s}}`, set.Spec.Size, fields)
	}
	if a.IsBuiltIn {
		fields = `"autoscaling": {` + fields + "}"
	}
	return `{"spec": {` + fields + "}}"
}

// State is its last word on its current spec, or the zero State.
func (a *Autoscaler) State() condition.State { return condition.Get(a.Status.Conditions, a.Generation) }

// Bounds are its minimum and maximum at a moment, with its schedules applied.
func (a *Autoscaler) Bounds(now time.Time) schedule.Bounds { return schedule.At(&a.Spec, now) }

// Validate applies the rules for its own fields. A mistake elsewhere in a RunnerSet does not stop it.
func (a *Autoscaler) Validate() v1alpha1.Findings {
	if object, ok := a.Object.(*v1alpha1.HorizontalRunnerAutoscaler); ok {
		return object.Validate(v1alpha1.Policy{})
	}
	set, _ := a.Object.(*v1alpha1.RunnerSet)
	return set.ValidateAutoscaling()
}

// WhyNeverRises says why nothing can raise a pool that has no scale set, and what to do. It is empty if something can.
func (a *Autoscaler) WhyNeverRises(hasReceiver bool, now time.Time) string {
	cause := a.Spec.WhyNeverRises(hasReceiver, now)
	if cause != "" && a.IsBuiltIn {
		return "no job's event can raise the pool, because the operator's receiver is off; remove spec.registration " +
			"to use a scale set, or ask an administrator to set the chart value githubWebhookServer.enabled"
	}
	return cause
}

// WithStatus is a copy of its object that has this as the autoscaler's status.
func (a *Autoscaler) WithStatus(status *v1alpha1.HorizontalRunnerAutoscalerStatus) client.Object {
	object, _ := a.Object.DeepCopyObject().(client.Object)
	switch object := object.(type) {
	case *v1alpha1.HorizontalRunnerAutoscaler:
		object.Status = *status.DeepCopy()
	case *v1alpha1.RunnerSet:
		object.Status.Autoscaling = status.DeepCopy()
	}
	return object
}

// InCharge gives each pool the autoscaler that has it: its built-in one, or else the oldest that names it.
func InCharge(all []*Autoscaler) map[poolkey.Pool]*Autoscaler {
	first := map[poolkey.Pool]*Autoscaler{}
	for _, a := range all {
		key := a.TargetKey()
		if a.Object.GetDeletionTimestamp() == nil && (first[key] == nil || a.Precedes(first[key])) {
			first[key] = a
		}
	}
	return first
}

// Precedes reports whether it would keep a target that both name.
func (a *Autoscaler) Precedes(other *Autoscaler) bool {
	if a.IsBuiltIn != other.IsBuiltIn {
		return a.IsBuiltIn
	}
	byAge := a.Object.GetCreationTimestamp().Compare(other.Object.GetCreationTimestamp().Time)
	return cmp.Or(byAge, cmp.Compare(a.Name, other.Name)) < 0
}

// Rival returns the first of the other autoscalers that name its target, or nil.
func (a *Autoscaler) Rival(all []*Autoscaler) *Autoscaler {
	var others []*Autoscaler
	for _, other := range all {
		if other.Name != a.Name && other.TargetKey() == a.TargetKey() {
			others = append(others, other)
		}
	}
	return InCharge(others)[a.TargetKey()]
}

// YieldsTo says that the rival has this autoscaler's target, and what to do.
func (a *Autoscaler) YieldsTo(rival *Autoscaler) string {
	return fmt.Sprintf("autoscaler %s scales %s %s, so autoscaler %s does nothing; delete one of them, and use "+
		"scheduledOverrides for different sizes at different times",
		rival.Name, a.Spec.TargetKind(), a.Spec.ScaleTargetRef.Name, a.Name)
}

// WhyUnfitFor says why it may not size the pool that it names, and what to do. It is empty if it may.
func (a *Autoscaler) WhyUnfitFor(target client.Object) string {
	if set, ok := target.(*v1alpha1.RunnerSet); ok && !a.IsBuiltIn {
		return set.WhyNoAutoscaler(a.Name)
	}
	return ""
}
