package v1alpha1

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"
)

const minMTU, maxMTU = 68, 65535

// checkConfig holds the rules that need nothing but the config.
func (f *Findings) checkConfig(c *RunnerConfig, at *field.Path, policy Policy) {
	f.checkScope(c, at, policy)
	f.checkLabels(c, at)
	f.checkDocker(c, at)
	f.checkObjectName(c.GitHubAPICredentialsFrom.SecretName(),
		at.Child("githubAPICredentialsFrom", "secretRef", "name"))
	f.checkObjectName(c.ServiceAccountName, at.Child("serviceAccountName"))
	if c.WorkDir != "" && !isAbsolute(c.WorkDir) {
		f.warn(at.Child("workDir"), "is relative, so it starts at the runner's own directory; "+
			"give an absolute path, such as /runner/_work")
	}
	flavors := []ImageFlavor{FlavorSummerwind, FlavorOfficial, FlavorSelfRegistering}
	if c.ImageFlavor != "" && !slices.Contains(flavors, c.ImageFlavor) {
		f.fail(field.NotSupported(at.Child("imageFlavor"), c.ImageFlavor, flavors))
	}
	if c.ContainerMode != "" && c.Mode() != ModeKubernetes {
		f.warn(at.Child("containerMode"),
			`%.64q has no effect; write "kubernetes", in lower case, or leave it out to use Docker`, c.ContainerMode)
	}
	if c.Mode() == ModeKubernetes {
		f.checkWorkClaim(c.WorkVolumeClaimTemplate, at.Child("workVolumeClaimTemplate"))
		f.checkJobPodTemplate(c.JobPodTemplate, at.Child("jobPodTemplate"))
		return
	}
	const onlyInKubernetesMode = "has no effect without containerMode: kubernetes"
	if c.WorkVolumeClaimTemplate != nil {
		f.warn(at.Child("workVolumeClaimTemplate"), onlyInKubernetesMode)
	}
	if c.JobPodTemplate != nil {
		f.warn(at.Child("jobPodTemplate"), onlyInKubernetesMode)
	}
}

var urlPrefix = regexp.MustCompile(`^([a-z+]+://[^/]+/|[^/@]+@[^/:]+:|[^/]+\.[a-z]+/)`)

func (f *Findings) checkScope(c *RunnerConfig, at *field.Path, policy Policy) {
	var given []string
	for _, scope := range []Scope{
		{ScopeEnterprise, c.Enterprise}, {ScopeOrganization, c.Organization}, {ScopeRepository, c.Repository},
	} {
		if scope.Name == "" {
			continue
		}
		if scope.Kind == ScopeEnterprise && c.Scope().Kind != ScopeEnterprise {
			f.warn(at.Child(string(scope.Kind)), "has no effect beside %s; remove one of them", c.Scope().Kind)
			continue
		}
		given = append(given, string(scope.Kind))
		if !NewScope(scope.Kind, scope.Name).IsValid() {
			// A clone URL can hold a password, so the value is not repeated.
			f.fail(field.Invalid(at.Child(string(scope.Kind)), field.OmitValueType{}, scopeSpelling(scope)))
		}
	}
	switch {
	case len(given) == 0:
		f.fail(field.Required(at.Child("repository"), "set exactly one of enterprise, organization and repository"))
	case len(given) > 1:
		f.fail(field.Forbidden(at.Child(given[len(given)-1]),
			"set exactly one of enterprise, organization and repository; found "+strings.Join(given, " and ")))
	}
	hasScope := len(given) == 1 && c.Scope().IsValid()
	for _, denial := range policy.Denials(c) {
		if hasScope || !needsScope(denial.Reason) {
			f.Denials = append(f.Denials, field.Forbidden(at.Child(denial.Field), denial.Message()))
		}
	}
}

// needsScope is true of the denials that cannot be judged, or placed, while the scope is wrong.
func needsScope(reason Reason) bool {
	return reason == ReasonScopeNotAllowed || reason == ReasonInvalidPolicy
}

// scopeSpelling guesses what a user meant by an invalid scope.
func scopeSpelling(scope Scope) string {
	name := urlPrefix.ReplaceAllString(strings.TrimSpace(scope.Name), "")
	name = strings.TrimSuffix(strings.Trim(name, "/"), ".git")
	name = strings.TrimPrefix(strings.TrimPrefix(name, "orgs/"), enterprisePrefix)
	switch {
	case NewScope(scope.Kind, name).IsValid():
		return fmt.Sprintf("write it as %q", name)
	case scope.Kind == ScopeRepository:
		return `write it as owner/name, such as "acme/app"`
	case NewScope(ScopeRepository, name).IsValid():
		return fmt.Sprintf("this is a repository; write repository: %s", name)
	default:
		return `write only the name, such as "acme"`
	}
}

func (f *Findings) checkLabels(c *RunnerConfig, at *field.Path) {
	if strings.ContainsFunc(c.Group, unicode.IsControl) || utf8.RuneCountInString(c.Group) > MaxLabelLength {
		f.fail(field.Invalid(at.Child(c.Spelling("group")), field.OmitValueType{},
			fmt.Sprintf("write one line of at most %d characters", MaxLabelLength)))
	}
	if c.Group != "" && c.Repository != "" {
		f.warn(at.Child(c.Spelling("group")), "has no effect: repository runners belong to no group")
	}
	if count := max(len(c.Labels), len(c.RunnerLabels())); count > MaxLabels {
		f.fail(field.TooMany(at.Child(c.Spelling("labels")), count, MaxLabels))
		return
	}
	isLong := func(label string) bool { return utf8.RuneCountInString(label) > MaxLabelLength }
	for i, written := range c.Labels {
		switch at, labels := at.Child(c.Spelling("labels")).Index(i), c.labelsIn(written); {
		case slices.ContainsFunc(labels, isLong):
			f.fail(field.Invalid(at, field.OmitValueType{}, fmt.Sprintf("shorten it to %d characters", MaxLabelLength)))
		case strings.ContainsFunc(strings.Join(labels, ""), unicode.IsControl):
			f.fail(field.Invalid(at, written, "remove the line break or control character"))
		case len(labels) == 0:
			f.warn(at, "has no effect; remove the empty label")
		case labels[0] != written:
			f.warn(at, "is split at each comma; write one list item per label")
		}
	}
}

func (f *Findings) checkDocker(c *RunnerConfig, at *field.Path) {
	// A setting that the mode does not use gets a warning from the webhook's advice, whatever its value.
	hasSidecar := c.Mode() == ModeDockerSidecar
	if mtu := c.MTU(); (hasSidecar || c.Mode() == ModeDockerInRunner) && mtu != 0 && (mtu < minMTU || mtu > maxMTU) {
		f.fail(field.Invalid(at.Child("dockerMTU"), mtu, validation.InclusiveRangeError(minMTU, maxMTU)))
	}
	daemons := []DockerDaemon{DockerRootless, DockerRoot}
	if c.DockerDaemon != "" && !slices.Contains(daemons, c.DockerDaemon) {
		f.fail(field.NotSupported(at.Child("dockerDaemon"), c.DockerDaemon, daemons))
	}
	if c.DockerDaemon == DockerRootless && c.Mode() == ModeDockerInRunner {
		f.fail(field.Forbidden(at.Child("dockerDaemon"), "only the sidecar can be made rootless; "+
			"remove dockerdWithinRunnerContainer to get one, or remove this field"))
	}
	f.checkSize(c.VolumeSizeLimit, at.Child("volumeSizeLimit"))
	if hasSidecar {
		f.checkSize(c.DockerVarRunVolumeSizeLimit, at.Child("dockerVarRunVolumeSizeLimit"))
	}
	if c.Mode() != ModeKubernetes {
		return
	}
	if ptr.Deref(c.DockerEnabled, false) {
		f.warn(at.Child("dockerEnabled"), noDockerInKubernetesMode)
	}
	if ptr.Deref(c.DockerdWithinRunnerContainer, false) {
		f.warn(at.Child("dockerdWithinRunnerContainer"), noDockerInKubernetesMode)
	}
}

const noDockerInKubernetesMode = "has no effect: kubernetes mode runs no Docker"

func (f *Findings) checkSize(size *resource.Quantity, at *field.Path) {
	if size != nil && size.Sign() < 0 {
		f.fail(field.Invalid(at, size.String(), "give a size that is not negative, such as 1Gi"))
	}
}

func (f *Findings) checkObjectName(name string, at *field.Path) {
	if problems := validation.IsDNS1123Subdomain(name); name != "" && len(problems) > 0 {
		f.fail(field.Invalid(at, field.OmitValueType{}, "give an object's name: "+problems[0]))
	}
}

func (f *Findings) checkWorkClaim(claim *WorkVolumeClaimTemplate, at *field.Path) {
	if claim == nil {
		return
	}
	if len(claim.AccessModes) == 0 {
		f.fail(field.Required(at.Child("accessModes"), "give ReadWriteOnce or ReadWriteMany"))
	}
	for i, mode := range claim.AccessModes {
		if mode == corev1.ReadOnlyMany && slices.Contains(claim.AccessModes, corev1.ReadWriteOnce) {
			f.warn(at.Child("accessModes").Index(i), "only narrows the choice of volumes, since jobs write there")
		} else if mode != corev1.ReadWriteOnce && mode != corev1.ReadWriteMany {
			f.fail(field.NotSupported(at.Child("accessModes").Index(i), mode,
				[]corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce, corev1.ReadWriteMany}))
		}
	}
	if claim.Resources.Requests.Storage().Sign() <= 0 {
		f.fail(field.Required(at.Child("resources", "requests", "storage"), "give a size above zero, such as 10Gi"))
	}
}
