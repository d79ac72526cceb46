package autoscale

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
)

func autoscaled(name string, config v1alpha1.RunnerConfig) *scaledPool {
	return &scaledPool{
		candidate: newCandidate(types.NamespacedName{Name: name}, &config, nil, nil), config: &config,
		HorizontalRunnerAutoscaler: &v1alpha1.HorizontalRunnerAutoscaler{},
	}
}

func TestEachJobGetsAPoolAndAReason(t *testing.T) {
	pools := []*scaledPool{
		autoscaled("enterprise", v1alpha1.RunnerConfig{Enterprise: "corp", Labels: []string{"huge"}}),
		autoscaled("grouped", v1alpha1.RunnerConfig{Organization: "acme", Group: "secure"}),
		autoscaled("gpu", v1alpha1.RunnerConfig{Organization: "acme", Labels: []string{"gpu"}}),
		autoscaled("plain", v1alpha1.RunnerConfig{Organization: "acme"}),
		autoscaled("own", v1alpha1.RunnerConfig{Repository: "acme/own"}),
	}
	slices.SortFunc(pools, func(a, b *scaledPool) int { return comparePreference(a.candidate, b.candidate) })
	sees := func(groups ...github.Group) groupAnswer { return groupAnswer{isKnown: true, visible: groups} }
	answers := map[question]groupAnswer{
		{repository: "acme/app"}:    sees(github.Group{Owner: v1alpha1.ScopeOrganization, Default: true}),
		{repository: "acme/vault"}:  sees(github.Group{Owner: v1alpha1.ScopeOrganization, Name: "Secure"}),
		{repository: "acme/silent"}: sees(),
	}
	for _, c := range []struct {
		repository, label, pool string
		reason                  placementReason
		questions               int
	}{
		{"acme/own", "linux", "own", firstMatch, 0},
		{"acme/app", "linux", "plain", firstMatch, 1},
		{"acme/app", "gpu", "gpu", firstMatch, 1},
		{"acme/vault", "linux", "grouped", firstMatch, 1},
		{"acme/silent", "huge", "enterprise", firstMatch, 1},
		{"acme/vault", "gpu", "", groupHidden, 1},
		{"acme/app", "ubuntu-latest", "", noMatch, 0},
		{"acme/new", "linux", "", awaitingGroups, 1},
	} {
		job := github.Job{Repository: c.repository, Enterprise: "corp", Labels: []string{c.label}}
		placements, asked := assign(pools, []github.Job{job, job}, answers)
		want := placement{reason: c.reason}
		if i := slices.IndexFunc(pools, func(p *scaledPool) bool { return p.autoscaler.Name == c.pool }); i >= 0 {
			want.pool = pools[i]
		}
		assert.Equal(t, []placement{want, want}, placements, c)
		assert.Len(t, asked, c.questions, c)
	}
}
