package scaleset

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// establish claims the wished set, and makes it if it does not exist. The claim comes
// first, so that a set whose creation is not followed by anything else is still known to be ours.
func (l *listener) establish(ctx context.Context, service *github.Service, host string, wish Wish) (*Claim, error) {
	config, claims := wish.Config, l.keeper.Claims
	claim := &Claim{
		Host: host, Address: AddressOf(config), GroupID: github.DefaultGroupID, WrittenName: config.ScaleSetName,
		Owner: l.owner, Secret: config.GitHubAPICredentialsFrom.SecretName(), Shared: config.SharedCredential,
		Route: config.Route,
	}
	var err error
	if claim.Group != v1alpha1.DefaultGroup {
		if claim.GroupID, err = service.FindGroup(ctx, config.Group); err != nil {
			return nil, err
		}
	}
	// GitHub answers before anything is claimed, so nobody can hold a name in a scope to which they have no access.
	set, exists, err := service.FindSet(ctx, claim.GroupID, config.ScaleSetName)
	if err != nil {
		return nil, err
	}
	earlier, err := claims.find(ctx, claim)
	if err != nil {
		return nil, err
	}
	if taken := whyTaken(claim, earlier, set, exists, wish); taken != "" {
		return nil, &github.Error{Reason: v1alpha1.ReasonScaleSetTaken, Message: taken}
	}
	if !exists && wish.KnownID != 0 {
		if set, exists, err = l.findKnown(ctx, service, claim, wish.KnownID); err != nil {
			return nil, err
		}
	}
	if !exists && l.hasSet() {
		return nil, errLost // Only the session's end was heard of. The loss is told before it is made good.
	}
	if claim.ID = set.ID; earlier != nil {
		if claim.stored = earlier.stored; exists && earlier.ID == set.ID {
			claim.Session = earlier.Session
		}
	}
	claim.IsTentative = exists && claim.Session == "" && (earlier == nil || !earlier.holds(set) || earlier.IsTentative)
	if !reflect.DeepEqual(claim, earlier) {
		if err := claims.save(ctx, claim); err != nil {
			return nil, err
		}
	}
	wanted := github.NewScaleSet(config.ScaleSetName, claim.GroupID, wish.labels())
	switch {
	case !exists:
		claim.ID, err = service.CreateSet(ctx, wanted)
	case claim.IsTentative:
	case set.GroupID != wanted.GroupID || !strings.EqualFold(set.Name, wanted.Name) ||
		!slices.EqualFunc(set.Labels, wanted.Labels, isSameLabel):
		err = service.UpdateSet(ctx, set.ID, wanted)
	}
	return claim, err
}

// findKnown finds the set that an owner had before its name or group changed, so that it keeps its id and its jobs.
// A team can write any id, so the set must be claimed by this owner, or else be unclaimed and have the wished name.
func (l *listener) findKnown(
	ctx context.Context, service *github.Service, wanted *Claim, id int64,
) (_ github.ScaleSet, isOurs bool, _ error) {
	set, exists, err := service.GetSet(ctx, id)
	if !exists {
		return github.ScaleSet{}, false, err
	}
	former := *wanted
	former.GroupID, former.Name = set.GroupID, strings.ToLower(set.Name)
	switch holder, err := l.keeper.Claims.find(ctx, &former); {
	case err == nil && holder == nil && former.Name == wanted.Name:
		return set, true, nil
	case holder != nil && holder.Owner == wanted.Owner:
		wanted.Session = holder.Session
		return set, true, nil
	default:
		return github.ScaleSet{}, false, err
	}
}

func isSameLabel(a, b github.SetLabel) bool { return strings.EqualFold(a.Name, b.Name) }

// whyTaken is empty if the claimant may have the set.
func whyTaken(claim, earlier *Claim, set github.ScaleSet, exists bool, wish Wish) string {
	switch {
	case earlier != nil && earlier.Owner != claim.Owner:
		return fmt.Sprintf("the scale set %q belongs to %s %s/%s; set another %s", claim.WrittenName,
			earlier.Owner.Kind, earlier.Owner.Namespace, earlier.Owner.Name, wish.Config.Spelling("scaleSetName"))
	case exists && (earlier == nil || !earlier.holds(set)):
		return wish.Policy.AdoptionDenial(wish.Config)
	default:
		return ""
	}
}

// open closes the session that a predecessor has left, rather than wait for it to lapse, and opens another.
// It returns the session even with an error, if GitHub has opened one.
func (l *listener) open(ctx context.Context, service *github.Service, claim *Claim) (*github.Session, error) {
	// Cut short, these calls could leave a session whose id nobody knows.
	ctx = context.WithoutCancel(ctx)
	if claim.Session != "" {
		err := service.CloseSession(ctx, claim.ID, claim.Session)
		if err != nil && !github.AsError(err).Reason.NeedsAction() {
			return nil, err
		}
	}
	session, err := service.OpenSession(ctx, claim.ID, "paddock-"+l.keeper.Claims.Mark)
	if session.ID == "" {
		return nil, err
	}
	claim.Session, claim.IsTentative = session.ID, false
	return session, cmp.Or(err, l.keeper.Claims.save(ctx, claim))
}
