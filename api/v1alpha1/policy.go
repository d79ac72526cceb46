package v1alpha1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
)

// Policy is what an administrator allows in one namespace.
// +kubebuilder:object:generate=false
type Policy struct {
	Namespace string
	// AllowedScopes binds the use of the operator's credential.
	AllowedScopes AllowedScopes
	// AllowedGroups and AllowedLabels are nil if they allow all.
	AllowedGroups, AllowedLabels Patterns
	// OnlyGroup is set if it allows one runner group, and that is not the default one. Pools that name none get it.
	OnlyGroup string
	// AllowedSizes is nil if it allows all, and runners without one.
	AllowedSizes Patterns
	// Sizes names those that the installation defines. It is nil if they are not known.
	Sizes []string
	// AdoptScaleSets is nil if it allows none.
	AdoptScaleSets Patterns
	// MaxRunners is nil if there is no cap.
	MaxRunners *int
	// Credential is the operator's Secret that the namespace uses, or empty for the default one.
	Credential string
	// Invalid names an annotation that cannot be read, and its right form. Nothing is allowed until it is mended.
	Invalid string
	// CommonLabels are those that the operator gives every runner.
	CommonLabels []string
	// ProvideServiceAccount lets Paddock give kubernetes-mode runners an account with the hooks' Role.
	ProvideServiceAccount bool
	// DefaultDockerDaemon is that of sidecars that name neither a daemon nor an image.
	DefaultDockerDaemon DockerDaemon
	// DefaultImage is the runner image of pods that name none.
	DefaultImage string
	// OfficialImage takes its place for runners that have no token.
	OfficialImage string
	// GitHubURL is the address at which the runners of the operator's credential register.
	GitHubURL string
}

// AllScopes allows every scope, for checks made where no namespace's policy applies.
func AllScopes() AllowedScopes { return AllowedScopes{"*", "*/*", enterprisePrefix + "*"} }

// ScopeDenial says why the namespace may not use a credential for the scope, or is empty if it may.
func (p Policy) ScopeDenial(scope Scope, credentialSecret string) string {
	if credentialSecret != "" || p.AllowedScopes.Allows(scope) {
		return ""
	}
	return p.scopeNotAllowed(scope).Message()
}

func (p Policy) scopeNotAllowed(scope Scope) Denial {
	return Denial{ReasonScopeNotAllowed, string(scope.Kind),
		fmt.Sprintf("namespace %s may not use the shared GitHub credential for %s%s; set githubAPICredentialsFrom",
			p.Namespace, scope, p.AllowedScopes.malformed()),
		p.annotateCommand(AnnotationAllowedScopes, p.AllowedScopes, scope.String())}
}

func (p Policy) annotateCommand(key string, entries []string, more ...string) string {
	list := strings.Join(slices.Concat(entries, more), ",")
	return fmt.Sprintf("kubectl annotate --overwrite namespace %s '%s=%s'",
		p.Namespace, key, strings.ReplaceAll(list, "'", ""))
}

// Bind returns the config with the credential and the runner group that the namespace gives it.
func (p Policy) Bind(config *RunnerConfig) *RunnerConfig {
	picked, group := p.Credential, p.groupOf(config)
	if config.GitHubAPICredentialsFrom.SecretName() != "" {
		picked = ""
	}
	if config.SharedCredential == picked && config.Group == group {
		return config
	}
	bound := *config
	bound.SharedCredential, bound.Group, bound.IsGroupGiven = picked, group, group != "" && config.leavesGroupOpen()
	return &bound
}

// AdmittedUnder is the part of its namespace's policy that admission has recorded in a pod's annotations.
func AdmittedUnder(annotations map[string]string) Policy {
	return Policy{Credential: annotations[AnnotationCredential], OnlyGroup: annotations[AnnotationGivenGroup]}
}

// groupOf is empty for the default group.
func (p Policy) groupOf(c *RunnerConfig) string {
	if c.leavesGroupOpen() {
		return p.OnlyGroup
	}
	return c.Group
}

// leavesGroupOpen is false of an AutoscalingRunnerSet, which stays in the default group as it does under ARC.
func (c *RunnerConfig) leavesGroupOpen() bool {
	return (c.Group == "" || c.IsGroupGiven) && c.Repository == "" && !c.HasOwnTemplate()
}

// Denial is something that a namespace's policy forbids.
// +kubebuilder:object:generate=false
type Denial struct {
	Reason Reason
	// Field is the one at fault in the config.
	Field string
	// Cause says what is forbidden and what the team can do. Command is how an administrator would allow it.
	Cause, Command string
}

// Message is the cause together with the command.
func (d Denial) Message() string {
	if d.Command == "" {
		return d.Cause
	}
	return d.Cause + ", or ask an administrator to run: " + d.Command
}

// Denials lists all that the policy has against a config. Admission and the reconcilers both go by it.
func (p Policy) Denials(c *RunnerConfig) (denials []Denial) {
	scope, ownSecret := c.Scope(), c.GitHubAPICredentialsFrom.SecretName()
	if p.Invalid != "" {
		return []Denial{{Reason: ReasonInvalidPolicy, Field: c.Spelling(string(scope.Kind)), Cause: p.Invalid}}
	}
	if p.ScopeDenial(scope, ownSecret) != "" {
		denials = append(denials, p.scopeNotAllowed(scope))
	}
	if c.UsesToken() && ownSecret == "" && p.IsRestricted() {
		denials = append(denials, Denial{Reason: ReasonTokenNotAllowed, Field: "registration", Cause: fmt.Sprintf(
			"namespace %s is limited to some runner groups or labels, and a registration token would let it "+
				"choose any; set registration: JIT", p.Namespace)})
	}
	if group := cmp.Or(p.groupOf(c), DefaultGroup); scope.Kind != ScopeRepository && !p.AllowedGroups.Allow(group) {
		denials = append(denials, Denial{ReasonGroupNotAllowed, c.Spelling("group"),
			fmt.Sprintf("namespace %s may not use runner group %q; set %s to %s", p.Namespace, group,
				c.Spelling("group"), p.AllowedGroups.describe()),
			p.annotateCommand(AnnotationAllowedGroups, p.AllowedGroups, patternFor(group))})
	}
	return slices.Concat(denials, p.labelDenials(c), p.sizeDenials(c))
}

// labelDenials have one command, which allows all the labels, since each such command undoes the one before it.
func (p Policy) labelDenials(c *RunnerConfig) (denials []Denial) {
	var quoted, wanted []string
	for _, label := range c.RunnerLabels() {
		if p.forbidsLabel(label) && len(wanted) < maxErrors {
			quoted, wanted = append(quoted, fmt.Sprintf("%.256q", label)), append(wanted, c.patternOfLabel(label))
		}
	}
	if len(quoted) > 0 {
		denials = append(denials, Denial{Reason: ReasonLabelNotAllowed, Field: c.Spelling("labels"),
			Cause: fmt.Sprintf("namespace %s may not use label %s; change it to %s", p.Namespace,
				strings.Join(quoted, " or "), p.AllowedLabels.describe())})
	}
	if c.InScaleSet() && p.forbidsLabel(c.ScaleSetName) {
		wanted = append(wanted, c.patternOfLabel(c.ScaleSetName))
		denials = append(denials, Denial{Reason: ReasonLabelNotAllowed, Field: c.Spelling("scaleSetName"),
			Cause: fmt.Sprintf("a scale set's name is a label, and namespace %s may not use %.256q; set %s to %s",
				p.Namespace, c.ScaleSetName, c.Spelling("scaleSetName"), p.AllowedLabels.describe())})
	}
	for i := range denials {
		denials[i].Command = p.annotateCommand(AnnotationAllowedLabels, p.AllowedLabels, wanted...)
	}
	return denials
}

// patternOfLabel allows a label, and if that is POOL-SIZE, those of the pool's other sizes too.
func (c *RunnerConfig) patternOfLabel(label string) string {
	if pool, isOfSize := strings.CutSuffix(label, "-"+c.Size); isOfSize && c.Size != "" {
		return patternFor(pool) + "-*"
	}
	return patternFor(label)
}

// AdoptionDenial says why the namespace may not take over the config's scale set if that exists, or is empty.
func (p Policy) AdoptionDenial(c *RunnerConfig) string {
	if c.GitHubAPICredentialsFrom.SecretName() != "" ||
		p.AdoptScaleSets != nil && p.AdoptScaleSets.Allow(c.ScaleSetName) {
		return ""
	}
	return Denial{
		Cause: fmt.Sprintf("GitHub has a scale set named %q already, which may be someone else's; "+
			"set another scaleSetName", c.ScaleSetName),
		Command: p.annotateCommand(AnnotationAdoptScaleSets, p.AdoptScaleSets, patternFor(c.ScaleSetName)),
	}.Message()
}

// DefaultGroup is the name by which policy knows the group of runners that name none.
const DefaultGroup = "default"

// IsRestricted reports whether the namespace is limited to some groups or labels.
func (p Policy) IsRestricted() bool { return p.AllowedGroups != nil || p.AllowedLabels != nil }

// implicitLabels are those that a runner has by what it is.
var implicitLabels = []string{"self-hosted", "linux", "windows", "macos", "x64", "arm", "arm64"}

func (p Policy) forbidsLabel(label string) bool {
	isSame := func(other string) bool { return strings.EqualFold(other, label) }
	return !p.AllowedLabels.Allow(label) && !slices.ContainsFunc(implicitLabels, isSame) &&
		!slices.ContainsFunc(p.CommonLabels, isSame)
}

// defaultImage is the runner image of a config's pods that name none.
func (p Policy) defaultImage(c *RunnerConfig) string {
	if c.UsesToken() {
		return p.DefaultImage
	}
	return p.OfficialImage
}
