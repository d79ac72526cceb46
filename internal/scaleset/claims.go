package scaleset

import (
	"context"
	"encoding/json"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/credentials"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/hash"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;update;delete,roleName=own-namespace

const claimLabelValue, claimKey = "scale-set", "claim.v1.json"

// Claim binds a set to one owner, since sets have none at GitHub. It lives in the
// operator's namespace, where no team can edit it. The JSON form is stored in clusters.
type Claim struct {
	Host string `json:"host"`
	Address
	GroupID     int64  `json:"groupID"`
	WrittenName string `json:"writtenName"`
	Owner       Owner  `json:"owner"`
	// Secret is the owner's own credential, or Shared the operator's that its namespace has picked.
	Secret string         `json:"secret,omitempty"`
	Shared string         `json:"shared,omitempty"`
	Route  v1alpha1.Route `json:"route,omitzero"`
	// ID is zero while the set is being made. Session is the last one opened, for a successor to close.
	ID      int64  `json:"id,omitempty"`
	Session string `json:"session,omitempty"`
	// IsTentative is true of a set that someone else has made, until Paddock has had its session.
	// Another controller may still use it, so it is not changed, given runners or deleted.
	IsTentative bool `json:"tentative,omitempty"`

	stored metav1.ObjectMeta
}

// ObjectName is that of the claim's ConfigMap.
func (c *Claim) ObjectName() string { return c.stored.Name }

// holds is false for a set that someone else has made under the name since ours was lost.
func (c *Claim) holds(set github.ScaleSet) bool { return c.ID == 0 || c.ID == set.ID }

func (c *Claim) credential() credentials.Ref {
	return credentials.Ref{Namespace: c.Owner.Namespace, Name: c.Secret, Shared: c.Shared, Route: c.Route}
}

// ReadClaim decodes a ConfigMap. It returns nil for one that holds no claim.
func ReadClaim(stored *corev1.ConfigMap) *Claim {
	claim := &Claim{stored: stored.ObjectMeta}
	if stored.Labels[v1alpha1.LabelState] != claimLabelValue ||
		json.Unmarshal([]byte(stored.Data[claimKey]), claim) != nil {
		return nil
	}
	return claim
}

// Claims keeps them.
type Claims struct {
	Client client.Client
	Live   client.Reader
	// Namespace is the operator's, and Mark the installation's.
	Namespace, Mark string
}

// Of lists an owner's claims, from the cache.
func (c *Claims) Of(ctx context.Context, owner Owner) (claims []*Claim, _ error) {
	var list corev1.ConfigMapList
	err := c.Client.List(ctx, &list, client.InNamespace(c.Namespace), client.MatchingLabels(c.labels(owner)))
	for i := range list.Items {
		if claim := ReadClaim(&list.Items[i]); claim != nil {
			claims = append(claims, claim)
		}
	}
	return claims, err
}

func (c *Claims) labels(owner Owner) map[string]string {
	return map[string]string{
		v1alpha1.LabelInstallation: c.Mark, v1alpha1.LabelState: claimLabelValue,
		v1alpha1.GroupVersion.Group + "/owner": hash.Strings(16, owner.Kind, owner.Namespace, owner.Name),
	}
}

// name goes by the group's id, since the default group has two names.
func (c *Claims) name(claim *Claim) string {
	return "paddock-set-" + hash.Strings(16, c.Mark, claim.Host, claim.Scope, fmt.Sprint(claim.GroupID), claim.Name)
}

// find reads the stored claim to the same set, live, and returns nil if there is none.
func (c *Claims) find(ctx context.Context, wanted *Claim) (*Claim, error) {
	stored := &corev1.ConfigMap{}
	if err := c.Live.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: c.name(wanted)}, stored); err != nil {
		return nil, notKept(client.IgnoreNotFound(err))
	}
	if claim := ReadClaim(stored); claim != nil {
		return claim, nil
	}
	return nil, notKept(fmt.Errorf("ConfigMap %s/%s is damaged; delete it", c.Namespace, stored.Name))
}

// save fails if someone else has made or changed the claim since it was read.
func (c *Claims) save(ctx context.Context, claim *Claim) (err error) {
	data, _ := json.Marshal(claim) // Plain data always encodes.
	stored := &corev1.ConfigMap{ObjectMeta: claim.stored, Data: map[string]string{claimKey: string(data)}}
	stored.Namespace, stored.Name, stored.Labels = c.Namespace, c.name(claim), c.labels(claim.Owner)
	if stored.ResourceVersion == "" {
		err = c.Client.Create(ctx, stored)
	} else {
		err = c.Client.Update(ctx, stored)
	}
	if err == nil {
		claim.stored = stored.ObjectMeta
	}
	return notKept(err)
}

// Remove gives up a claim, and leaves the set as it is.
func (c *Claims) Remove(ctx context.Context, claim *Claim) error {
	return client.IgnoreNotFound(c.Client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: claim.stored},
		client.Preconditions{UID: &claim.stored.UID}))
}

func notKept(err error) error {
	return github.ClusterTrouble("the claim to the scale set cannot be kept", err)
}
