package cache

import (
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/internal/cache/entries"
)

func TestBadOptionsAreRefusedByTheirFlag(t *testing.T) {
	for flag, spoil := range map[string]func(*Options){
		"--issuer: name":     func(o *Options) { o.Issuers = nil },
		"--issuer: an":       func(o *Options) { o.Issuers = []string{"git.corp"} },
		"--size":             func(o *Options) { o.Quota.Space = 0 },
		"--repository-quota": func(o *Options) { o.Quota.Repository = -1 },
		"--admin-addr":       func(o *Options) { o.AdminAddr = ":8082" },
	} {
		o := Options{Storage: "file://" + t.TempDir(), Issuers: []string{"http://127.0.0.1:1"}, Quota: entries.Quota{Space: 1, Repository: 1}}
		spoil(&o)
		assert.ErrorContains(t, Run(t.Context(), o, logr.Discard()), flag)
	}
}
