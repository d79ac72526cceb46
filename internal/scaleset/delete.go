package scaleset

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/runnerpod"
)

// deletionLimit is how long GitHub may fail to delete a set before its claim is given up all the same.
const deletionLimit = time.Hour

// deletions holds, by the name of its claim, each set whose deletion has begun.
type deletions struct {
	mu      sync.Mutex
	entries map[string]*deletion
}

type deletion struct {
	isUnderWay       bool
	began, nextTryAt time.Time
	// failure is that of the last try.
	failure error
}

// Dissolve closes an owner's session and deletes its sets. It must be called again until it reports that it is done.
func (k *Keeper) Dissolve(ctx context.Context, owner Owner) (isDone bool, _ error) {
	claims, err := k.Claims.Of(ctx, owner)
	if err != nil || !k.Drop(owner) {
		return false, err
	}
	return len(claims) == 0, k.deleteSets(ctx, claims)
}

// DeletionFailure is why one of an owner's sets could not be deleted at the last try, or nil.
func (k *Keeper) DeletionFailure(ctx context.Context, owner Owner) error {
	claims, _ := k.Claims.Of(ctx, owner) // Dissolve reports that error.
	k.deletions.mu.Lock()
	defer k.deletions.mu.Unlock()
	for _, claim := range claims {
		if e := k.deletions.entries[claim.ObjectName()]; e != nil && e.failure != nil {
			return e.failure
		}
	}
	return nil
}

// Prune deletes the sets that an owner had before its present one. It too must be called until it is done.
func (k *Keeper) Prune(ctx context.Context, owner Owner) (isDone bool, _ error) {
	claims, err := k.Claims.Of(ctx, owner)
	current := k.Status(owner)
	if current.Claim == "" { // The last set may be all that works, until there is another.
		return len(claims) == 0 || len(claims) == 1 && claims[0].Address == current.Address, err
	}
	claims = slices.DeleteFunc(claims, func(claim *Claim) bool { return claim.ObjectName() == current.Claim })
	return err == nil && len(claims) == 0, errors.Join(err, k.deleteSets(ctx, claims))
}

// deleteSets deletes, in the background, each set in which no pod can have a job any more.
func (k *Keeper) deleteSets(ctx context.Context, claims []*Claim) error {
	for _, claim := range claims {
		isInUse, err := k.isInUse(ctx, claim)
		if err != nil {
			return err
		}
		if !isInUse && k.deletions.begin(claim.ObjectName()) {
			go k.deleteSet(context.WithoutCancel(ctx), claim)
		}
	}
	return nil
}

func (k *Keeper) isInUse(ctx context.Context, claim *Claim) (bool, error) {
	var pods corev1.PodList
	err := k.Claims.Client.List(ctx, &pods, client.InNamespace(claim.Owner.Namespace), client.UnsafeDisableDeepCopy)
	checked := map[string]bool{}
	for i := range pods.Items {
		pod := &pods.Items[i]
		text := pod.Annotations[v1alpha1.AnnotationConfig]
		if checked[text] || runnerpod.IsGated(&pod.Spec) || runnerpod.HasEnded(pod) {
			continue
		}
		checked[text] = true
		config := runnerpod.Config(pod.Annotations)
		if config != nil && config.InScaleSet() && AddressOf(config) == claim.Address &&
			config.Route.URL == claim.Route.URL {
			return true, nil
		}
	}
	return false, err
}

// deleteSet gives up where only a person could help, since a credential that has gone must not hold a name for ever.
func (k *Keeper) deleteSet(ctx context.Context, claim *Claim) {
	err := k.Delete(ctx, claim)
	if err != nil && (github.AsError(err).Reason.NeedsAction() || k.deletions.isOverdue(claim.ObjectName())) {
		ctrl.LoggerFrom(ctx).Info("A scale set could not be deleted, and is left at GitHub",
			"scope", claim.Scope, "set", claim.WrittenName, "error", err.Error())
		err = k.Claims.Remove(ctx, claim)
	}
	k.deletions.end(claim.ObjectName(), err)
}

// Delete deletes a set at GitHub, and then its claim. It uses a credential whose Secret has gone, if it still has that.
func (k *Keeper) Delete(ctx context.Context, claim *Claim) error {
	if claim.IsTentative {
		return k.Claims.Remove(ctx, claim)
	}
	api, err := k.Credentials.Client(ctx, claim.credential())
	if api == nil {
		return err
	}
	if api.Host() != claim.Host {
		return github.InvalidCredential("the credential no longer names %s", claim.Host)
	}
	service := api.Service(v1alpha1.ParseScope(claim.Scope))
	set, exists, err := service.FindSet(ctx, claim.GroupID, claim.WrittenName)
	if err == nil && exists && claim.holds(set) {
		if claim.Session != "" {
			err = service.CloseSession(ctx, set.ID, claim.Session)
		}
		err = cmp.Or(err, service.DeleteSet(ctx, set.ID))
	}
	if err != nil {
		return err
	}
	return k.Claims.Remove(ctx, claim)
}

func (d *deletions) begin(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.entries == nil {
		d.entries = map[string]*deletion{}
	}
	e := cmp.Or(d.entries[name], &deletion{began: time.Now()})
	if e.isUnderWay || time.Now().Before(e.nextTryAt) {
		return false
	}
	e.isUnderWay, d.entries[name] = true, e
	return true
}

func (d *deletions) isOverdue(name string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Since(d.entries[name].began) > deletionLimit
}

func (d *deletions) end(name string, failure error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if e := d.entries[name]; failure == nil {
		delete(d.entries, name)
	} else {
		e.failure = failure
		e.isUnderWay, e.nextTryAt = false, time.Now().Add(min(time.Since(e.began), time.Minute))
	}
}
