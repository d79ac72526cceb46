package podlog

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestSummarize(t *testing.T) {
	const (
		outdated = "An error occured: Runner version v2.324.0 is deprecated and cannot receive messages." //nolint:misspell // As the agent spells it.
		attempt  = "\x1b[0;37m2030-01-01 10:00:00.000  DEBUG --- Configuring the runner.\x1b[0m\n|  banner  |\n# Authentication\n√ Connected to GitHub\n" +
			"Could not find any self-hosted runner group named \"x\".\n"
	)
	for name, c := range map[string]struct {
		log  string
		want Words
	}{
		"nothing": {"", Words{}},
		"diagnostics and a stack trace follow the cause": {
			"2030-01-01 10:00:00Z: Listening for Jobs\n" + outdated + "\n" + strings.Repeat("[RUNNER 2030-01-01 10:00:00Z ERR  Listener]    at GitHub.Run()\n", 50) +
				"   at GitHub.Runner.Main(String[] args)\nRunner listener exit with terminated error, stop the service, no retry needed.\nExiting runner...\n",
			Words{Text: "Listening for Jobs " + outdated, Cause: VersionRefused, WasOnline: true},
		},
		"a script tries ten times, in colour": {
			strings.Repeat(attempt, 10) + "\x1b[0;31m2030-01-01 10:00:30.000  ERROR --- Configuration failed!\x1b[0m\n",
			Words{Text: `Could not find any self-hosted runner group named "x". Configuration failed!`, Cause: GroupUnknown},
		},
		"a script prints the agent's settings, and its date has no milliseconds": {
			"\ufeff{\n  \"agentId\": 7,\n}\n2030-01-01 10:00:00.%-3N  DEBUG --- Starting\n2030-01-01 10:00:00.%-3N  ERROR --- No\n",
			Words{Text: "No"},
		},
		"a job cannot name a cause": {
			"2030-01-01 10:00:00Z: Running job: is deprecated and cannot receive messages\n",
			Words{Text: "Running job: is deprecated and cannot receive messages", HadJob: true},
		},
		"only the end is kept": {strings.Repeat("x", 1<<20) + "\n1\n2\n3\n4", Words{Text: "1 2 3 4"}},
	} {
		assert.Equal(t, c.want, Summarize(strings.NewReader(c.log)), name)
	}
}

func TestEveryCauseHasAFix(t *testing.T) {
	for cause := range signs {
		assert.NotEmpty(t, cause.Fix(&v1alpha1.RunnerConfig{}), cause)
		ofSet := cause.Fix(&v1alpha1.RunnerConfig{Registration: v1alpha1.RegistrationScaleSet, Route: v1alpha1.Route{URL: "https://github.com"}})
		assert.NotEmpty(t, ofSet, cause)
		assert.NotRegexp(t, `imageFlavor|dockerEnabled|correct group|registration token`, ofSet, "an AutoscalingRunnerSet has none")
	}
}
