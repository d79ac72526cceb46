package owner

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestDutiesInANamespaceThatAsksForAnotherInstallation(t *testing.T) {
	for about, c := range map[string]struct {
		servedBy                  string
		isDeleted, saysNotOptedIn bool
		want                      duties
	}{
		"ours":                                  {"mark", false, false, duties{announces: true, reports: true, lifts: true}},
		"ours, and draining":                    {"mark/stopped", false, true, duties{reports: true, lifts: true}},
		"one without marks has written since":   {"mark/stopped", false, false, duties{lifts: true}},
		"one without marks has put it back":     {"none", false, false, duties{}},
		"let go, and its counts may be behind":  {"none", false, true, duties{reports: true}},
		"nothing tells whose it is":             {"", false, false, duties{}},
		"the same, and deleted":                 {"", true, false, duties{lifts: true}},
		"another's":                             {"other", true, true, duties{}},
		"another's, which is letting go itself": {"other/stopped", true, true, duties{}},
	} {
		assert.Equal(t, c.want, dutiesOf(c.servedBy, "mark", c.isDeleted, c.saysNotOptedIn), about)
	}
}
