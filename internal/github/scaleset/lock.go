package scaleset

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/credentials"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;create;update;delete,roleName=own-namespace

var lockFormat = state.Format[Lock]{Kind: "scale-set", Key: "claim.v1.json"}

// Lock binds a set to one owner, since sets have none at GitHub. It lives in the
// operator's namespace, where no team can edit it. The JSON form is stored in clusters.
type Lock struct {
	Host string `json:"host"`
	Address
	GroupID     int64        `json:"groupID"`
	WrittenName string       `json:"writtenName"`
	Owner       poolkey.Pool `json:"owner"`
	// Secret is the owner's own credential, or Shared the operator's that its namespace has picked.
	Secret string         `json:"secret,omitempty"`
	Shared string         `json:"shared,omitempty"`
	Route  v1alpha1.Route `json:"route,omitzero"`
	// ID is zero while the set is being made. Session is the last one opened, for a successor to close.
	ID      int64  `json:"id,omitempty"`
	Session string `json:"session,omitempty"`
	// IsTentative is true of a set that someone else has made or listened to, until Paddock has had its session.
	// Another controller may still use it, so it is not changed, given runners or deleted.
	IsTentative bool `json:"tentative,omitempty"`
	// MadeWith are the labels that were asked for when the set was made, if that is known.
	MadeWith []string `json:"madeWith,omitempty"`
	// IsLeft marks a lock that holds no name, and only says that the owner has left the set with its id.
	IsLeft bool `json:"left,omitempty"`
	// Earlier are the other addresses by which pods may know a set that is left. Their locks may go to its successor.
	Earlier []Address `json:"earlier,omitempty"`
	// MovedTo is the name by which the owner now knows the scope, if that is a repository which has been renamed.
	MovedTo string `json:"movedTo,omitempty"`

	stored metav1.ObjectMeta
}

// lockFor is the lock that a wish calls for, before it has a set.
func lockFor(wish Wish, host string, groupID int64) Lock {
	config := wish.Config
	return Lock{
		Host: host, Address: AddressOf(config), GroupID: groupID, WrittenName: config.ScaleSetName, Owner: wish.Owner,
		Secret: config.GitHubAPICredentialsFrom.SecretName(), Shared: config.SharedCredential, Route: config.Route,
	}
}

// setKey tells one set from all others, whatever its name is.
type setKey struct {
	host, scope string
	id          int64
}

func (l Lock) set() setKey { return setKey{l.Host, cmp.Or(l.MovedTo, l.Scope), l.ID} }

// lockKey tells one lock from all others.
type lockKey struct {
	host, scope, group, name string
}

// key goes by the group's id, since the default group has two names.
func (l Lock) key() lockKey {
	if l.IsLeft {
		return lockKey{l.Host, l.Scope, "left", strconv.FormatInt(l.ID, 10)}
	}
	return lockKey{l.Host, l.Scope, strconv.FormatInt(l.GroupID, 10), l.Name}
}

func (l Lock) credential() credentials.Ref {
	return credentials.Ref{Namespace: l.Owner.Namespace, Name: l.Secret, Shared: l.Shared, Route: l.Route}
}

// ReadLock decodes a ConfigMap. It returns nil for one that holds no lock.
func ReadLock(stored *corev1.ConfigMap) *Lock {
	lock, ok := lockFormat.Read(stored)
	if !ok || !lockFormat.Is(stored) {
		return nil
	}
	lock.stored = stored.ObjectMeta
	return &lock
}

// Locks keeps them.
type Locks struct {
	Client client.Client
	Live   client.Reader
	// Namespace is the operator's, and Mark the installation's.
	Namespace, Mark string
}

// of lists an owner's locks.
func (l *Locks) of(ctx context.Context, from client.Reader, owner poolkey.Pool) (locks []Lock, _ error) {
	stored, err := lockFormat.List(ctx, from, client.InNamespace(l.Namespace), l.labels(owner))
	for i := range stored {
		if lock := ReadLock(&stored[i]); lock != nil {
			locks = append(locks, *lock)
		}
	}
	return locks, notKept(err)
}

func (l *Locks) labels(owner poolkey.Pool) client.MatchingLabels {
	labels := lockFormat.Labels(l.Mark)
	labels[v1alpha1.GroupVersion.Group+"/owner"] = hash.Strings(16, owner.Kind, owner.Namespace, owner.Name)
	return labels
}

func (l *Locks) name(lock *Lock) string {
	key := lock.key()
	return "paddock-set-" + hash.Strings(16, l.Mark, key.host, key.scope, key.group, key.name)
}

// find reads the stored lock of the same set, live, and returns nil if there is none.
func (l *Locks) find(ctx context.Context, wanted *Lock) (*Lock, error) {
	stored := &corev1.ConfigMap{}
	if err := l.Live.Get(ctx, client.ObjectKey{Namespace: l.Namespace, Name: l.name(wanted)}, stored); err != nil {
		return nil, notKept(client.IgnoreNotFound(err))
	}
	if lock := ReadLock(stored); lock != nil {
		return lock, nil
	}
	return nil, notKept(fmt.Errorf("ConfigMap %s/%s is damaged; delete it", l.Namespace, stored.Name))
}

// save fails if someone else has made or changed the lock since it was read.
func (l *Locks) save(ctx context.Context, lock *Lock) error {
	stored := &corev1.ConfigMap{ObjectMeta: lock.stored}
	stored.Namespace, stored.Name, stored.Labels = l.Namespace, l.name(lock), l.labels(lock.Owner)
	lockFormat.Set(stored, *lock)
	err := state.Save(ctx, l.Client, stored)
	if err == nil {
		lock.stored = stored.ObjectMeta
	}
	return notKept(err)
}

// remove gives up a lock that has not changed since it was read, and leaves the set as it is.
func (l *Locks) remove(ctx context.Context, lock *Lock) error {
	return notKept(client.IgnoreNotFound(l.Client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: lock.stored},
		client.Preconditions{UID: &lock.stored.UID, ResourceVersion: &lock.stored.ResourceVersion})))
}

func notKept(err error) error {
	return github.ClusterTrouble("the scale set's lock cannot be kept", err)
}
