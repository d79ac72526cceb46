package sets

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestWhatBecomesOfASet(t *testing.T) {
	for about, c := range map[string]struct {
		change func(*Pool)
		want   step
	}{
		"a sound pool":                      {func(*Pool) {}, listen},
		"a suspended one":                   {func(p *Pool) { p.IsSuspended = true }, hangUp},
		"one that is taken over from ARC":   {func(p *Pool) { p.HasRunnersOfARC = true }, listen},
		"one that has gone":                 {func(p *Pool) { p.Config = nil }, dissolve},
		"the same, with its namespace":      {func(p *Pool) { p.Config, p.Namespace.OptedIn = nil, false }, dissolve},
		"the same, with ARC's runners left": {func(p *Pool) { p.Config, p.HasRunnersOfARC = nil, true }, hangUp},
		"its namespace has opted out":       {func(p *Pool) { p.Namespace.OptedIn = false }, hangUp},
		"its namespace is being deleted":    {func(p *Pool) { p.Namespace.Terminating = true }, hangUp},
		"its scope is denied":               {func(p *Pool) { p.Config.Organization = "other" }, hangUp},
		"a bad edit stops its pods":         {func(p *Pool) { p.IsInvalid = true }, hangUp},
		"a spec that cannot be read":        {func(p *Pool) { p.Config, p.IsInvalid = nil, true }, hangUp},
	} {
		var p Pool
		p.Config = &v1alpha1.RunnerConfig{Organization: "acme", Registration: v1alpha1.RegistrationScaleSet}
		p.Namespace.OptedIn, p.Namespace.AllowedScopes = true, v1alpha1.ParseAllowedScopes("acme")
		c.change(&p)
		assert.Equal(t, c.want, p.next(), about)
	}
}
