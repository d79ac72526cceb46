// Package poddefaults is what an administrator sets once for all runner pods and job pods.
// Applying it is pure and idempotent, and whatever a pod has already wins.
package poddefaults

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/cert"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
)

// Defaults are the value of --pod-defaults. The JSON names feed the spec hash and must not change.
type Defaults struct {
	NodeSelector      map[string]string           `json:"nodeSelector,omitempty"`
	Tolerations       []corev1.Toleration         `json:"tolerations,omitempty"`
	Resources         corev1.ResourceRequirements `json:"resources,omitzero"`
	PriorityClassName string                      `json:"priorityClassName,omitempty"`
	Labels            map[string]string           `json:"labels,omitempty"`
	Annotations       map[string]string           `json:"annotations,omitempty"`
	Proxy             Proxy                       `json:"proxy,omitzero"`
	// CABundle is PEM text.
	CABundle string `json:"caBundle,omitempty"`
}

// Proxy holds the values of the usual variables.
type Proxy struct {
	HTTP    string `json:"http,omitempty"`
	HTTPS   string `json:"https,omitempty"`
	NoProxy string `json:"noProxy,omitempty"`
}

// maxBundle leaves most of a pod's 256 KiB of annotations to its author.
const maxBundle = 64 << 10

// Parse reads YAML or JSON, strictly, and finds the mistakes that would make every pod invalid.
func Parse(text string) (d Defaults, err error) {
	data, err := yaml.YAMLToJSONStrict([]byte(strings.TrimPrefix(text, "\ufeff")))
	if err != nil {
		return d, fmt.Errorf("is not valid YAML or JSON: %w", err)
	}
	if problem := v1alpha1.Screen(data, &d, nil); problem != nil {
		return d, problem
	}
	unknown, err := kjson.UnmarshalStrict(data, &d)
	if err != nil {
		return d, err
	}
	if len(unknown) > 0 {
		return d, fmt.Errorf("%w; the fields are nodeSelector, tolerations, resources, priorityClassName, labels, "+
			"annotations, proxy (with http, https and noProxy) and caBundle", errors.Join(unknown...))
	}
	return d, slices.Concat(d.checkMetadata(), d.checkScheduling(), d.checkResources(), d.checkNetwork()).ToAggregate()
}

func (d Defaults) checkMetadata() field.ErrorList {
	errs := slices.Concat(metav1validation.ValidateLabels(d.Labels, field.NewPath("labels")),
		validation.ValidateAnnotations(d.Annotations, field.NewPath("annotations")))
	for name, keys := range map[string]map[string]string{"labels": d.Labels, "annotations": d.Annotations} {
		for key := range keys {
			isOurs := strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") ||
				key == v1alpha1.LabelRunnerPod || key == v1alpha1.LabelTemplateHash
			if isOurs && key != v1alpha1.AnnotationAllowDisruption {
				errs = append(errs, field.Forbidden(field.NewPath(name).Key(key), "it is Paddock's own; remove it"))
			}
		}
	}
	return errs
}

func (d Defaults) checkScheduling() field.ErrorList {
	errs := metav1validation.ValidateLabels(d.NodeSelector, field.NewPath("nodeSelector"))
	if problems := validation.NameIsDNSSubdomain(d.PriorityClassName, false); d.PriorityClassName != "" &&
		len(problems) > 0 {
		errs = append(errs, field.Invalid(field.NewPath("priorityClassName"), d.PriorityClassName, problems[0]))
	}
	effects := []corev1.TaintEffect{
		"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
	for i, toleration := range d.Tolerations {
		at, exists := field.NewPath("tolerations").Index(i), toleration.Operator == corev1.TolerationOpExists
		isEqual := toleration.Operator == "" || toleration.Operator == corev1.TolerationOpEqual
		if exists && toleration.Value != "" || !exists && (!isEqual || toleration.Key == "") {
			errs = append(errs, field.Invalid(at.Child("operator"), toleration.Operator,
				"write Equal with a key, or Exists without a value"))
		}
		if toleration.Key != "" {
			errs = append(errs,
				metav1validation.ValidateLabels(map[string]string{toleration.Key: toleration.Value}, at)...)
		}
		if !slices.Contains(effects, toleration.Effect) {
			errs = append(errs, field.NotSupported(at.Child("effect"), toleration.Effect, effects[1:]))
		}
	}
	return errs
}

func (d Defaults) checkResources() (errs field.ErrorList) {
	for half, amounts := range map[string]corev1.ResourceList{
		"requests": d.Resources.Requests, "limits": d.Resources.Limits,
	} {
		for name, amount := range amounts {
			limit, hasLimit := d.Resources.Limits[name]
			isUsual := slices.Contains([]corev1.ResourceName{
				corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage,
			}, name)
			var problem string
			switch {
			case !isUsual && !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), "hugepages-"):
				problem = "there is no such resource; write cpu, memory, ephemeral-storage, or a name with a domain"
			case amount.Sign() < 0:
				problem = "give an amount that is not negative"
			case hasLimit && amount.Cmp(limit) > 0:
				problem = "it is above the limit; lower it"
			case !isUsual && (!hasLimit || amount.Cmp(limit) != 0):
				problem = "this resource needs a limit of the same amount"
			default:
				continue
			}
			errs = append(errs,
				field.Invalid(field.NewPath("resources", half).Key(string(name)), amount.String(), problem))
		}
	}
	return errs
}

func (d Defaults) checkNetwork() (errs field.ErrorList) {
	for name, text := range map[string]string{"http": d.Proxy.HTTP, "https": d.Proxy.HTTPS} {
		if address, err := url.Parse(text); text != "" && (err != nil || address.Host == "" || address.User != nil) {
			errs = append(errs, field.Invalid(field.NewPath("proxy", name), field.OmitValueType{},
				"give a URL such as http://proxy.example.com:3128, without a password, which every pod would show"))
		}
	}
	at := field.NewPath("caBundle")
	switch _, err := cert.ParseCertsPEM([]byte(d.CABundle)); {
	case d.CABundle == "":
	case len(d.CABundle) > maxBundle:
		errs = append(errs, field.Invalid(at, field.OmitValueType{},
			"it is over 64 KiB; give only your own CAs, since the image's stay trusted"))
	case err != nil || strings.Contains(d.CABundle, "PRIVATE KEY"):
		errs = append(errs, field.Invalid(at, field.OmitValueType{}, "give certificates as PEM text, and no key"))
	}
	return errs
}
