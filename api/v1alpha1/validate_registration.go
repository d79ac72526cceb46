package v1alpha1

import "k8s.io/apimachinery/pkg/util/validation/field"

// checkRegistration holds the rules for runners that get a config in place of a token.
func (f *Findings) checkRegistration(s subject, flavor ImageFlavor) {
	c, at := s.config, s.configAt
	if c.UsesToken() {
		return
	}
	if c.Registration != RegistrationJIT {
		f.fail(field.NotSupported(at.Child("registration"), c.Registration,
			[]Registration{RegistrationToken, RegistrationJIT}))
		return
	}
	if !c.IsEphemeral() {
		f.fail(field.Forbidden(at.Child("ephemeral"),
			"a JIT config is good for one job; remove this field, or set registration: Token"))
	}
	if flavor == FlavorSummerwind {
		f.fail(field.Forbidden(at.Child("registration"), "Summerwind's image registers itself, and cannot take a "+
			"JIT config; remove image and imageFlavor to get GitHub's image, or name one that is built on that"))
	}
	// Paddock sends self-hosted, the system and the architecture too.
	if room := MaxLabels - 3; len(c.Labels) > room && len(c.Labels) <= MaxLabels {
		f.fail(field.TooMany(at.Child("labels"), len(c.Labels), room))
	}
}
