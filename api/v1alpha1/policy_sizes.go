package v1alpha1

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// MaxSizeNameLength leaves room for a pool's own name in POOL-SIZE.
const MaxSizeNameLength = 24

// SizeNameRule says what IsSizeName accepts.
const SizeNameRule = "a size's name has at most 24 lower-case letters, digits and dashes, such as gpu-large"

// IsSizeName reports whether a size can have the name, which becomes a label and a part of objects' names.
func IsSizeName(name string) bool {
	return len(name) <= MaxSizeNameLength && len(validation.IsDNS1123Label(name)) == 0
}

// SizeDenial says why the namespace may not use a size, or none if the name is empty. Its Reason is empty if it may.
// An unknown size is a denial, and no error, so that a pool whose size is removed drains, and returns with the size.
func (p Policy) SizeDenial(name string) Denial {
	choice := "choose one of " + strings.Join(p.usableSizes(), ", ")
	if p.Sizes == nil {
		choice = "choose " + p.AllowedSizes.describe()
	} else if len(p.usableSizes()) == 0 {
		choice = "it has no size to choose from yet"
	}
	switch {
	case name != "" && p.Sizes != nil && !slices.Contains(p.Sizes, name):
		return Denial{Reason: ReasonUnknownSize, Field: "size", Cause: fmt.Sprintf(
			"there is no size %.64q; the known ones are: %s; name one of those, or ask an administrator to add it to "+
				"the chart value sizes", name, cmp.Or(strings.Join(p.Sizes, ", "), "none"))}
	case name != "" && !p.AllowedSizes.Allow(name):
		return Denial{ReasonSizeNotAllowed, "size",
			fmt.Sprintf("namespace %s may not use size %.64q; %s", p.Namespace, name, choice),
			p.annotateCommand(AnnotationAllowedSizes, p.AllowedSizes, patternFor(name))}
	case name == "" && p.AllowedSizes != nil:
		return Denial{ReasonSizeNotAllowed, "size",
			fmt.Sprintf("namespace %s is limited to some sizes, and a runner without one could be of any; %s",
				p.Namespace, choice),
			fmt.Sprintf("kubectl annotate namespace %s %s-", p.Namespace, AnnotationAllowedSizes)}
	default:
		return Denial{}
	}
}

func (p Policy) usableSizes() []string {
	return slices.DeleteFunc(slices.Clone(p.Sizes), func(name string) bool { return !p.AllowedSizes.Allow(name) })
}

func (p Policy) sizeDenials(c *RunnerConfig) []Denial {
	denial := p.SizeDenial(c.Size)
	if denial.Reason == "" {
		return nil
	}
	if c.HasOwnTemplate() && c.Size == "" {
		denial.Field, denial.Cause = "template", fmt.Sprintf(
			"namespace %s is limited to some sizes, and an AutoscalingRunnerSet has none; use a RunnerSet", p.Namespace)
	}
	return []Denial{denial}
}
