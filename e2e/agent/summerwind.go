package agent

import (
	"cmp"
	"context"
	_ "embed" // For the script.
	"maps"
)

// SummerwindEntrypoint stands in for the entrypoint of the Summerwind images, which is in no package.
// It runs the real agent.
//
//go:embed summerwind.sh
var SummerwindEntrypoint []byte

// Summerwind is that entrypoint for the simulated agent. It tries to register once, where the real one tries ten
// times.
// And a signal stops its job at once, where the real one allows 15 s, which would hide the killing of short jobs.
func (a *Simulated) Summerwind(signal, kill context.Context, env Env) int {
	scope, group := cmp.Or(env["RUNNER_ORG"], env["RUNNER_REPO"], "enterprises/"+env["RUNNER_ENTERPRISE"]),
		env["RUNNER_GROUP"]
	if env["RUNNER_REPO"] != "" {
		group = ""
	}
	inputs := maps.Clone(env)
	for name, value := range (Env{
		"URL": env["GITHUB_URL"] + scope, "TOKEN": env["RUNNER_TOKEN"], "NAME": env["RUNNER_NAME"],
		"LABELS": env["RUNNER_LABELS"], "RUNNERGROUP": group,
		"EPHEMERAL": env["RUNNER_EPHEMERAL"], "DISABLEUPDATE": env["DISABLE_RUNNER_UPDATE"], "UNATTENDED": "true",
		"REPLACE": "true",
	}) {
		inputs["ACTIONS_RUNNER_INPUT_"+name] = value
	}
	// It looks for the file .runner, and not at the exit code.
	if a.Configure(kill, inputs); a.IsMarkedRegistered || a.settings != nil {
		_ = a.listen(signal, kill, env)
	} else {
		a.say("\x1b[0;31m2030-01-01 00:00:00.000  ERROR --- Configuration failed!\x1b[0m")
	}
	a.say("\x1b[0;34m2030-01-01 00:00:00.000  NOTICE --- Runner init exited.\x1b[0m")
	return 0 // Whatever happened.
}
