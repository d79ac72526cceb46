package lease

import (
	"context"

	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Carry has each renewal leave a note for the next leader. That costs no write, and only the holder can do it.
// An empty note leaves the one that is there.
func Carry(lock *resourcelock.LeaseLock, note func() string) {
	lock.Client = carrier{lock.Client.Leases(lock.LeaseMeta.Namespace), note}
}

// ReadNote gives the note on a Lease, if there is one.
func ReadNote(ctx context.Context, live client.Reader, name client.ObjectKey) (string, error) {
	var lease coordinationv1.Lease
	err := live.Get(ctx, name, &lease)
	return lease.Annotations[v1alpha1.AnnotationHandover], client.IgnoreNotFound(err)
}

type carrier struct {
	coordination.LeaseInterface
	note func() string
}

func (c carrier) Leases(string) coordination.LeaseInterface { return c }

func (c carrier) Update(
	ctx context.Context, lease *coordinationv1.Lease, options metav1.UpdateOptions,
) (*coordinationv1.Lease, error) {
	if note := c.note(); note != "" {
		metav1.SetMetaDataAnnotation(&lease.ObjectMeta, v1alpha1.AnnotationHandover, note)
	}
	return c.LeaseInterface.Update(ctx, lease, options)
}
