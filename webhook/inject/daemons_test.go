package inject_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheDefaultsForDockerReachADaemonWhereverTheTemplateHasIt(t *testing.T) {
	const (
		ofSet  = `registration: ScaleSet, dockerEnabled: false, route: {url: "https://github.com"}`
		runner = "{name: runner, image: ghcr.io/actions/actions-runner}"
	)
	withProxy := injector
	withProxy.Defaults.Pod.Proxy.HTTPS = "http://proxy.test"
	for spec, isDaemon := range map[string]bool{
		"initContainers: [{name: dind, image: mirror.test/daemon, restartPolicy: Always}], containers: [" + runner + "]": true,
		"containers: [{name: dind, image: mirror.test/daemon}, " + runner + "]":                                          true,
		"containers: [{name: docker, image: 'docker:28-dind', command: [sh, -c, start]}, " + runner + "]":                true,
		"containers: [{name: engine, image: mirror.test/daemon, args: [dockerd]}, " + runner + "]":                       true,
		"initContainers: [{name: copy, image: 'docker:dind', command: [cp]}], containers: [" + runner + "]":              false,
		"containers: [{name: db, image: postgres}, " + runner + "]":                                                      false,
	} {
		for _, config := range []string{ofSet, "registration: JIT, dockerEnabled: false"} {
			pod := injectedBy(t, withProxy, config, spec)
			first := slices.Concat(pod.InitContainers, pod.Containers)[0]
			assert.Equal(t, isDaemon, env(&first)["HTTPS_PROXY"] != "", "the proxy, with %s and %s", config, spec)
			assert.Equal(t, isDaemon, len(first.Resources.Requests) > 0, "requests, with %s and %s", config, spec)
		}
	}
}
