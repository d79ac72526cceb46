package v1alpha1

// KindAutoscalingRunnerSet is the kind of actions-runner-controller's scale-set mode. Package githubv1alpha1 has it.
const KindAutoscalingRunnerSet = "AutoscalingRunnerSet"

// ScaleSetGroup is that kind's API group.
const ScaleSetGroup = "actions.github.com"

// Route is how the operator reaches the GitHub that an AutoscalingRunnerSet names. The JSON form is stored in clusters.
type Route struct {
	// URL is GitHub's scheme and host.
	URL string `json:"url"`
	// Via names the AutoscalingRunnerSet whose proxy and CA apply, if it has either. They are read from it at each
	// use, so a password in a proxy's URL is copied nowhere, and older pods can be drained through a new proxy.
	Via string `json:"via,omitempty"`
}

// HasOwnTemplate reports whether the pod is an AutoscalingRunnerSet's, whose template lacks only the credential.
func (c *RunnerConfig) HasOwnTemplate() bool { return c.Route != Route{} }

// Spelling is the name under which the user has written one of the config's fields.
func (c *RunnerConfig) Spelling(field string) string {
	if spelling, differs := autoscalingSetSpellings[field]; differs && c.HasOwnTemplate() {
		return spelling
	}
	return field
}

var autoscalingSetSpellings = map[string]string{
	"group": "runnerGroup", "labels": "runnerScaleSetLabels", "scaleSetName": "runnerScaleSetName",
	"enterprise": "githubConfigUrl", "organization": "githubConfigUrl", "repository": "githubConfigUrl",
}
