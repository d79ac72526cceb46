package operator

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/namespaces"
)

// carefulClient is the controllers' client. It holds the rules for writing to an object whose spec is unreadable,
// so that no controller can forget them.
type carefulClient struct {
	client.Client
	policy namespaces.Reader
	events events.EventRecorder
	told   *cache.Expiring
}

func (c *carefulClient) Status() client.SubResourceWriter {
	return carefulStatus{c.Client.Status(), c}
}

type carefulStatus struct {
	client.SubResourceWriter
	owner *carefulClient
}

// Update leaves an unreadable object alone in a namespace that this installation does not serve.
func (s carefulStatus) Update(
	ctx context.Context, object client.Object, options ...client.SubResourceUpdateOption,
) error {
	unreadable := v1alpha1.UnreadableOf(object)
	if unreadable == nil {
		return s.SubResourceWriter.Update(ctx, object, options...)
	}
	if namespace, err := s.owner.policy.Read(ctx, s.owner, object.GetNamespace()); err != nil || !namespace.OptedIn {
		return err
	}
	s.owner.tell(object, unreadable)
	return s.SubResourceWriter.Update(ctx, object, options...)
}

// tell gives an event to the objects that have no pass to do that for them.
func (c *carefulClient) tell(object client.Object, unreadable *v1alpha1.Unreadable) {
	if p := kinds.Of(object); p == nil || p.Kind.HasNoPass {
		key := fmt.Sprint(object.GetUID(), *unreadable)
		if _, isRecent := c.told.Get(key); !isRecent {
			c.told.Set(key, struct{}{}, 30*time.Minute)
			c.events.Eventf(object, nil, corev1.EventTypeWarning, string(v1alpha1.ReasonUnreadable), "Read",
				"%.200s cannot be read: %s", unreadable.Field, unreadable.Fix)
		}
	}
}
