// Package policy is what an administrator allows in a namespace, which is Paddock's trust boundary.
package policy

import (
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// StaysWithARC is a value of the opt-in label that no installation has, so that Paddock leaves the namespace alone.
const StaysWithARC = "arc"

// Settings are the parts of policy that hold for a whole installation.
type Settings struct {
	OptIn                       string
	DefaultAllowedScopes        v1alpha1.AllowedScopes
	ProvideServiceAccount       bool
	DefaultImage, OfficialImage string
	DefaultDockerDaemon         v1alpha1.DockerDaemon
	CommonLabels                []string
	GitHubURL                   string
	// Sizes names those that the installation defines. It is nil if they are not known.
	Sizes []string
	// Namespaces limits the installation to these. Empty means all.
	Namespaces []string
	// IsUninstalling, if set, reports whether the installation has been told to let go of everything.
	IsUninstalling func() bool
}

// Namespace is one namespace's standing with this installation.
type Namespace struct {
	v1alpha1.Policy
	// OptedIn is true if this installation serves it.
	OptedIn bool
	// Foreign is true if it asks for another installation.
	Foreign bool
	// Uninstalling is true if it is Foreign only because this installation is leaving, so that none will take over.
	Uninstalling bool
	// Unwatched is true if the installation is limited to other namespaces.
	Unwatched   bool
	Terminating bool
	// PodSecurity is the level that its label enforces, if it has one.
	PodSecurity string
	// ARCStoppedAt is the time in that annotation, or zero.
	ARCStoppedAt time.Time
	// OptInHint gives the command that opts it in.
	OptInHint string
	// Sharing is nil unless the other namespaces have been looked at.
	Sharing *Sharing
}

// Of is the standing that a namespace's label and annotations give it.
func (s Settings) Of(namespace *corev1.Namespace) Namespace {
	value, labelled := namespace.Labels[v1alpha1.LabelOptIn]
	unwatched := len(s.Namespaces) > 0 && !slices.Contains(s.Namespaces, namespace.Name)
	standing := Namespace{
		Policy:      s.policyOf(namespace),
		OptedIn:     value == s.OptIn && !unwatched,
		Unwatched:   unwatched,
		Foreign:     labelled && value != s.OptIn,
		Terminating: namespace.DeletionTimestamp != nil,
		PodSecurity: namespace.Labels["pod-security.kubernetes.io/enforce"],
	}
	standing.ARCStoppedAt, _ = time.Parse(time.RFC3339, namespace.Annotations[v1alpha1.AnnotationARCStoppedAt])
	if standing.Foreign {
		standing.OptInHint = fmt.Sprintf(
			"namespace %[1]s asks for the installation %[2]q, so %[3]q does not serve it; if that is a mistake, "+
				"an administrator can run: kubectl label namespace %[1]s %[4]s=%[3]s --overwrite",
			namespace.Name, value, s.OptIn, v1alpha1.LabelOptIn)
	} else if !unwatched && s.IsUninstalling != nil && s.IsUninstalling() {
		standing.OptedIn, standing.Foreign, standing.Uninstalling = false, true, true
		standing.OptInHint = "Paddock was told to uninstall, so nobody serves this and it takes no new job; " +
			"an administrator can install Paddock again or, while it is still there, run: paddock uninstall --undo"
	} else if !standing.OptedIn {
		standing.OptInHint = fmt.Sprintf("namespace %[1]s has not opted in to runners; an administrator can run: "+
			"kubectl label namespace %[1]s %s=%s",
			namespace.Name, v1alpha1.LabelOptIn, s.OptIn)
	}
	return standing
}
