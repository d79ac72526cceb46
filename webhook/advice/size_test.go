package advice_test

import (
	"testing"

	"github.com/paddock/paddock/api/v1alpha1"
)

func TestResourcesThatASizeOverridesGetAWarning(t *testing.T) {
	const cpu = "resources: {limits: {cpu: 2}}"
	for spec, want := range map[string]string{
		cpu: "^spec.resources: has no effect, since the size decides",
		"dockerdContainerResources: {requests: {cpu: 2}}":                                "^spec.dockerdContainerResources: has no effect",
		hooks + "jobPodTemplate: {" + cpu + "}":                                          "^spec.jobPodTemplate.resources: has no effect",
		"initContainers: [{name: own, image: own, " + cpu + "}]":                         "^spec.initContainers[own].resources: has no effect",
		"sidecarContainers: [{name: own, image: own, resources: {limits: {a.io/b: 1}}}]": "^spec.sidecarContainers[own].resources: has no effect",
		"sidecarContainers: [{name: own, image: own, " + cpu + "}]":                      "",
		"resources: {limits: {ephemeral-storage: 1Gi}}":                                  "",
	} {
		assertWarning(t, want, warnings(t, &v1alpha1.Runner{}, "spec: {repository: acme/app, size: small, "+spec+"}", rules), spec)
	}
}
