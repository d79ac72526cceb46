// Package poddefaults is what an administrator sets once for all runner pods and job pods.
// Applying it is pure and idempotent, and whatever a pod has already wins. It also reads the definitions of sizes.
package poddefaults

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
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
	RuntimeClassName  string                      `json:"runtimeClassName,omitempty"`
	SecurityContext   corev1.PodSecurityContext   `json:"securityContext,omitzero"`
	Env               []corev1.EnvVar             `json:"env,omitempty"`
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
	err = decode(text, &d, "the fields are nodeSelector, tolerations, resources, priorityClassName, runtimeClassName, "+
		"securityContext, env, labels, annotations, proxy (with http, https and noProxy) and caBundle")
	if err != nil {
		return d, err
	}
	return d, slices.Concat(
		d.checkMetadata(), checkNodes(nil, d.NodeSelector, d.Tolerations),
		checkClass(field.NewPath("priorityClassName"), d.PriorityClassName),
		checkClass(field.NewPath("runtimeClassName"), d.RuntimeClassName),
		checkResources(field.NewPath("resources"), d.Resources), d.checkEnv(), d.checkSecurity(), d.checkNetwork(),
	).ToAggregate()
}

// decode adds known to the error for an unknown field.
func decode[T any](text string, into *T, known string) error {
	text, _, _ = transform.String(unicode.BOMOverride(transform.Nop), text) // Neither step can fail.
	data, err := yaml.YAMLToJSONStrict([]byte(text))
	if err != nil {
		return fmt.Errorf("is not valid YAML or JSON: %w", err)
	}
	if problem := v1alpha1.Screen(data, into, nil); problem != nil {
		return problem
	}
	unknown, err := kjson.UnmarshalStrict(data, into)
	if len(unknown) > 0 {
		return fmt.Errorf("%w; %s", errors.Join(unknown...), known)
	}
	return err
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

func checkClass(at *field.Path, name string) field.ErrorList {
	if problems := validation.NameIsDNSSubdomain(name, false); name != "" && len(problems) > 0 {
		return field.ErrorList{field.Invalid(at, name, problems[0])}
	}
	return nil
}

func checkNodes(parent *field.Path, selector map[string]string, tolerations []corev1.Toleration) field.ErrorList {
	errs := metav1validation.ValidateLabels(selector, parent.Child("nodeSelector"))
	effects := []corev1.TaintEffect{
		"", corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute,
	}
	for i, toleration := range tolerations {
		at, exists := parent.Child("tolerations").Index(i), toleration.Operator == corev1.TolerationOpExists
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

func checkResources(at *field.Path, resources corev1.ResourceRequirements) (errs field.ErrorList) {
	for half, amounts := range map[string]corev1.ResourceList{
		"requests": resources.Requests, "limits": resources.Limits,
	} {
		for name, amount := range amounts {
			limit, hasLimit := resources.Limits[name]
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
			case !isUsual && amount.MilliValue()%1000 != 0:
				problem = "give a whole number"
			default:
				continue
			}
			errs = append(errs, field.Invalid(at.Child(half).Key(string(name)), amount.String(), problem))
		}
	}
	return errs
}

// checkEnv repeats no value, which may be a secret.
func (d Defaults) checkEnv() (errs field.ErrorList) {
	seen := map[string]bool{}
	for i, variable := range d.Env {
		switch at, from := field.NewPath("env").Index(i), variable.ValueFrom; {
		case len(utilvalidation.IsEnvVarName(variable.Name)) > 0:
			errs = append(errs, field.Invalid(at.Child("name"), field.OmitValueType{},
				"give a name of letters, digits and underscores, such as GOPROXY"))
		case seen[variable.Name]:
			errs = append(errs, field.Duplicate(at.Child("name"), variable.Name))
		case from != nil && (variable.Value != "" || *from == corev1.EnvVarSource{}):
			errs = append(errs, field.Forbidden(at.Child("valueFrom"), "give either a value or one source"))
		}
		seen[variable.Name] = true
	}
	return errs
}

func (d Defaults) checkSecurity() (errs field.ErrorList) {
	at, context := field.NewPath("securityContext"), d.SecurityContext
	ids := map[string]*int64{
		"runAsUser": context.RunAsUser, "runAsGroup": context.RunAsGroup, "fsGroup": context.FSGroup,
	}
	for i := range context.SupplementalGroups {
		ids[fmt.Sprintf("supplementalGroups[%d]", i)] = &context.SupplementalGroups[i]
	}
	for name, id := range ids {
		if id != nil && len(utilvalidation.IsValidUserID(*id)) > 0 {
			errs = append(errs, field.Invalid(at.Child(name), *id, utilvalidation.IsValidUserID(*id)[0]))
		}
	}
	if ptr.Deref(context.RunAsNonRoot, false) && ptr.Deref(context.RunAsUser, -1) == 0 {
		errs = append(errs, field.Forbidden(at.Child("runAsUser"), "0 is root, which runAsNonRoot forbids; write 1001"))
	}
	profiles := []corev1.SeccompProfileType{
		corev1.SeccompProfileTypeRuntimeDefault, corev1.SeccompProfileTypeLocalhost,
		corev1.SeccompProfileTypeUnconfined,
	}
	if profile := context.SeccompProfile; profile != nil && !slices.Contains(profiles, profile.Type) {
		errs = append(errs, field.NotSupported(at.Child("seccompProfile", "type"), profile.Type, profiles))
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
