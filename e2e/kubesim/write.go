package kubesim

import (
	"cmp"
	"context"
	"errors"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"
)

func (c *Cluster) existing(ask call) (*object, error) {
	if o := c.get(ask.resource, ask.NamespacedName); o != nil {
		return o, nil
	}
	return nil, apierrors.NewNotFound(ask.groupResource(), ask.Name)
}

func (c *Cluster) create(ctx context.Context, ask call, o *object) (*object, error) {
	o.SetGroupVersionKind(ask.kind)
	o.SetNamespace(ask.Namespace)
	ask.Name = o.GetName()
	if !ask.isClusterWide && c.get(namespaces, types.NamespacedName{Name: ask.Namespace}) == nil {
		return nil, apierrors.NewNotFound(namespaces.groupResource(), ask.Namespace)
	}
	o, err := c.mutate(ctx, ask, review{operation: "CREATE", after: withDefaults(ask.resource, o)})
	if err != nil {
		return nil, err
	}
	o.SetName(cmp.Or(o.GetName(), o.GetGenerateName()+rand.String(5)))
	if ask.resource == events && c.get(events, o.key()) != nil {
		o.SetName(o.GetName() + rand.String(5)) // Its name is the nanosecond, which only a fake clock repeats.
	}
	o.SetUID(uuid.NewUUID())
	o.SetCreationTimestamp(metav1.Now())
	o.SetGeneration(1)
	if ask.Name = o.GetName(); ask.resource != nodes {
		delete(o.Object, "status")
	}
	if err := c.validate(ctx, ask, review{operation: "CREATE", after: withDefaults(ask.resource, o)}); err != nil {
		return nil, err
	}
	c.creating.Lock()
	defer c.creating.Unlock()
	switch ask.resource {
	case pods:
		if err := c.admitPod(ask, o); err != nil {
			return nil, err
		}
	case secrets:
		if err := c.admitSecret(ask); err != nil {
			return nil, err
		}
	}
	if c.get(ask.resource, o.key()) != nil || !ask.isDryRun && !c.commit(ask.resource, change{after: o}) {
		return nil, apierrors.NewAlreadyExists(ask.groupResource(), ask.Name)
	}
	if ask.resource == namespaces && !ask.isDryRun {
		c.furnish(ask.Name)
	}
	return o, nil
}

// update replaces an object with what next makes of it, and starts again if another write comes between.
func (c *Cluster) update(ctx context.Context, ask call, next func(*object) (*object, error)) (*object, error) {
	for {
		before, err := c.existing(ask)
		if err != nil {
			return nil, err
		}
		after, err := next(before)
		if err == nil {
			after.SetGroupVersionKind(ask.kind)
			after, err = c.mutate(ctx, ask, review{operation: "UPDATE", before: before, after: after})
		}
		if err == nil {
			after, err = merged(ask, before, after)
		}
		if err == nil {
			err = c.validate(ctx, ask, review{operation: "UPDATE", before: before, after: after})
		}
		if err != nil || ask.isDryRun || reflect.DeepEqual(before.Object, after.Object) ||
			c.commit(ask.resource, change{before: before, after: after, isDeletion: isDue(after)}) {
			return after, err
		}
	}
}

// merged takes from what was sent the part that the call may change.
func merged(ask call, before, sent *object) (*object, error) {
	if version := sent.GetResourceVersion(); version != "" && version != before.GetResourceVersion() {
		return nil, apierrors.NewConflict(ask.groupResource(), ask.Name, errors.New("the object has been modified"))
	}
	if uid := sent.GetUID(); uid != "" && uid != before.GetUID() {
		return nil, apierrors.NewInvalid(ask.kind.GroupKind(), ask.Name,
			field.ErrorList{field.Invalid(field.NewPath("metadata", "uid"), uid, "field is immutable")})
	}
	after, status := sent, before.Object["status"]
	if ask.subresource == "status" {
		after, status = before.clone(), sent.Object["status"]
	}
	if after.set(status, "status"); status == nil {
		delete(after.Object, "status")
	}
	after.SetGroupVersionKind(ask.kind)
	after.SetNamespace(ask.Namespace)
	after.SetUID(before.GetUID())
	after.SetResourceVersion(before.GetResourceVersion())
	after.SetCreationTimestamp(before.GetCreationTimestamp())
	after.SetDeletionTimestamp(before.GetDeletionTimestamp())
	after.SetDeletionGracePeriodSeconds(before.GetDeletionGracePeriodSeconds())
	after.SetGeneration(before.GetGeneration())
	if after = withDefaults(ask.resource, after); !reflect.DeepEqual(before.Object["spec"], after.Object["spec"]) {
		after.SetGeneration(before.GetGeneration() + 1)
	}
	return after, nil
}

// patch also serves the scale subresource, since every kind here has its count at spec.replicas.
func (c *Cluster) patch(
	ctx context.Context, ask call, kind types.PatchType, patch []byte, manager string,
) (*object, error) {
	if kind == types.ApplyYAMLPatchType {
		return c.apply(ctx, ask, patch, manager)
	}
	return c.update(ctx, ask, func(before *object) (*object, error) { return patched(ask, before, kind, patch) })
}

func patched(ask call, before *object, kind types.PatchType, patch []byte) (_ *object, err error) {
	var data []byte
	switch kind {
	case types.JSONPatchType:
		var steps jsonpatch.Patch
		if steps, err = jsonpatch.DecodePatch(patch); err == nil {
			data, err = steps.Apply(before.json())
		}
		if err != nil {
			return nil, apierrors.NewInvalid(ask.kind.GroupKind(), ask.Name, nil)
		}
	case types.StrategicMergePatchType:
		shape, _ := scheme.Scheme.New(ask.kind)
		data, err = strategicpatch.StrategicMergePatch(before.json(), patch, shape)
	default:
		data, err = jsonpatch.MergePatch(before.json(), patch)
	}
	if err != nil {
		return nil, err
	}
	return decode(data)
}

// application names what one manager has last applied to an object.
type application struct {
	uid     types.UID
	manager string
}

// apply removes what the manager applied before and has now left out. It replaces lists whole, and finds no conflicts.
func (c *Cluster) apply(ctx context.Context, ask call, wanted []byte, manager string) (o *object, err error) {
	if c.get(ask.resource, ask.NamespacedName) == nil {
		if o, err = decode(wanted); err == nil {
			o, err = c.create(ctx, ask, o)
		}
	} else {
		o, err = c.update(ctx, ask, func(before *object) (*object, error) {
			stored, _ := c.applied.Load(application{before.GetUID(), manager})
			last, _ := stored.([]byte)
			patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(last, wanted, before.json())
			if err != nil {
				return nil, err
			}
			return patched(ask, before, types.MergePatchType, patch)
		})
	}
	if err == nil {
		c.applied.Store(application{o.GetUID(), manager}, wanted)
	}
	return o, err
}
