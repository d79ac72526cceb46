package runnerpod

import (
	"maps"
	"regexp"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
)

// JobLabels say what a busy runner's pod runs. The zero value is for one that is not busy.
type JobLabels struct {
	HasJob bool
	// Repository and Workflow are any text, and are empty where they are not known.
	Repository, Workflow string
}

// Changes is what the pod lacks of the labels.
func (l JobLabels) Changes(pod *corev1.Pod) Changes {
	wanted := Changes{
		v1alpha1.LabelHasJob: "", v1alpha1.LabelRepository: labelValue(l.Repository),
		v1alpha1.LabelWorkflow: labelValue(l.Workflow),
	}
	if l.HasJob {
		wanted[v1alpha1.LabelHasJob] = "true"
	}
	maps.DeleteFunc(wanted, func(key, value string) bool { return pod.Labels[key] == value })
	return wanted
}

var notInLabel = regexp.MustCompile(`[^A-Za-z0-9._-]+`)

// labelValue puts an underscore for whatever a label cannot hold, so that acme/app becomes acme_app.
// Where that loses more than punctuation, a hash keeps different texts apart.
func labelValue(text string) string {
	const hashLength = 8
	value := strings.Trim(notInLabel.ReplaceAllString(text, "_"), "._-")
	isASCII := utf8.RuneCountInString(text) == len(text)
	if text == "" || isASCII && value != "" && len(value) <= validation.LabelValueMaxLength {
		return value
	}
	value = value[:min(len(value), validation.LabelValueMaxLength-hashLength-1)]
	return strings.TrimPrefix(value+"-"+hash.Strings(hashLength, text), "-")
}
