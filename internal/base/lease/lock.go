package lease

import (
	"context"
	"net"
	"os"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/uuid"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

// +kubebuilder:rbac:groups=coordination.k8s.io,resources=leases,verbs=get;create;update,roleName=own-namespace

// NewLock returns a replica's hold on the named Lease. It serves all of the replica's terms, one after the other,
// so that a replica that nobody has replaced need not wait for its own lease to lapse.
func NewLock(
	cluster *rest.Config, name types.NamespacedName, events resourcelock.EventRecorder,
) (*resourcelock.LeaseLock, error) {
	config := rest.CopyConfig(cluster)
	// A dialer of its own gives it a connection of its own, on which it waits behind no other request.
	config.Dial, config.Timeout = new(net.Dialer).DialContext, actFor/2
	client, err := coordination.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	host, err := os.Hostname()
	return &resourcelock.LeaseLock{
		LeaseMeta: metav1.ObjectMeta{Namespace: name.Namespace, Name: name.Name}, Client: client,
		LockConfig: resourcelock.ResourceLockConfig{
			Identity: host + "_" + string(uuid.NewUUID()), EventRecorder: events,
		},
	}, err
}

// termLock tells its term of each renewal.
type termLock struct {
	resourcelock.Interface
	term *Term
}

func (l termLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	if l.term.IsOver() {
		return nil, nil, errOver
	}
	return l.Interface.Get(ctx)
}

func (l termLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(record, func() error { return l.Interface.Create(ctx, record) })
}

func (l termLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(record, func() error { return l.Interface.Update(ctx, record) })
}

// write counts a renewal from before it was sent, since a rival may count from any moment after that.
func (l termLock) write(record resourcelock.LeaderElectionRecord, send func() error) error {
	sentAt := time.Now()
	if l.term.IsOver() {
		return errOver
	}
	err := send()
	if err == nil && record.HolderIdentity == l.Identity() {
		l.term.extend(sentAt.Add(actFor))
	}
	return err
}
