package jit

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/github/registry"
)

// groupLife is how long a group's id is remembered, so that a job costs no look-up.
const groupLife = 5 * time.Minute

func (i *Issuer) knownGroups() *cache.Expiring {
	i.once.Do(func() { i.groups = cache.NewExpiring() })
	return i.groups
}

func groupKey(key registry.Key, group string) string {
	return hash.Strings(32, key.Credential.Namespace, key.Credential.String(), key.Scope.String(), group)
}

func (i *Issuer) groupID(ctx context.Context, api *github.Client, key registry.Key, group string) (int64, error) {
	if group == v1alpha1.DefaultGroup {
		return github.DefaultGroupID, nil
	}
	name := groupKey(key, group)
	found, err, _ := i.searching.Do(name, func() (any, error) {
		if id, isKnown := i.knownGroups().Get(name); isKnown {
			return id, nil
		}
		id, err := api.FindGroup(ctx, key.Scope, group)
		if err == nil {
			i.knownGroups().Set(name, id, groupLife)
		}
		return id, err
	})
	id, _ := found.(int64)
	return id, err
}
