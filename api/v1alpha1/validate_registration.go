package v1alpha1

import (
	"fmt"
	"strings"
	"unicode"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// checkRegistration holds the rules for runners that get a config in place of a token.
func (f *Findings) checkRegistration(s subject, flavor ImageFlavor) {
	c, at := s.config, s.configAt
	f.checkSetName(c, at)
	if c.UsesToken() {
		return
	}
	if c.Registration != RegistrationJIT && !c.InScaleSet() {
		f.fail(field.NotSupported(at.Child("registration"), c.Registration,
			[]Registration{RegistrationToken, RegistrationJIT, RegistrationScaleSet}))
		return
	}
	if !c.IsEphemeral() {
		f.fail(field.Forbidden(at.Child("ephemeral"),
			"a JIT config is good for one job; remove this field, or set registration: Token"))
	}
	if flavor == FlavorSelfRegistering {
		f.fail(field.Forbidden(at.Child("imageFlavor"), "an image that registers itself needs a token, and cannot "+
			"take a JIT config; set registration: Token, or use an image that is built on GitHub's or Summerwind's"))
	}
	// Paddock sends self-hosted, the system and the architecture too.
	if room, count := MaxLabels-3, len(c.RunnerLabels()); count > room && count <= MaxLabels {
		f.fail(field.TooMany(at.Child("labels"), count, room))
	}
}

func (f *Findings) checkSetName(c *RunnerConfig, at *field.Path) {
	at = at.Child(c.Spelling("scaleSetName"))
	if c.ScaleSetName != "" && !c.InScaleSet() {
		f.warn(at, "has no effect without registration: ScaleSet")
	} else if name := c.ScaleSetName; strings.TrimSpace(name) != name || len(name) > MaxLabelLength ||
		strings.ContainsFunc(name, func(r rune) bool { return r == ',' || unicode.IsControl(r) }) {
		f.fail(field.Invalid(at, field.OmitValueType{}, fmt.Sprintf(
			"write one line of at most %d characters, without commas, and without spaces around it", MaxLabelLength)))
	}
}

// ValidateComplete checks the config and the pod template that an AutoscalingRunnerSet yields.
func ValidateComplete(config *RunnerConfig, spec *corev1.PodSpec, policy Policy) (f Findings) {
	f.check(subject{config, specPath, spec, specPath.Child("template", "spec"), stageAuthored}, policy)
	return f
}

// checkComplete leaves out the rules about what injection adds to other pods.
func (f *Findings) checkComplete(s subject, policy Policy) {
	c := s.config
	if !c.InScaleSet() || c.GitHubAPICredentialsFrom.SecretName() == "" {
		f.fail(field.Forbidden(s.configAt.Child("route"), "only an AutoscalingRunnerSet sets this; remove it"))
		return
	}
	f.checkScope(c, s.configAt, policy)
	f.checkLabels(c, s.configAt)
	f.checkSetName(c, s.configAt)
	if FindContainer(s.spec.Containers, ContainerRunner) == nil {
		f.fail(field.Required(s.specAt.Child("containers"), "name the container that runs GitHub's agent runner"))
	}
}

// NeedsPool says what to do about a runner that asks for a scale set, and is in no pool that could hold one.
const NeedsPool = "only a RunnerSet or a RunnerDeployment can hold a scale set; use one, or set registration: JIT"

// checkHeld refuses a scale set to an object that users write themselves, and that is neither of those kinds.
func (f *Findings) checkHeld(object metav1.Object, c *RunnerConfig, at *field.Path) {
	if c.InScaleSet() && metav1.GetControllerOfNoCopy(object) == nil {
		f.fail(field.Forbidden(at.Child("registration"), NeedsPool))
	}
}
