package cli

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"path"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/manifest"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/runnerpod"
	"github.com/paddock/paddock/webhook"
	"github.com/paddock/paddock/webhook/inject"
)

// renderer prints pods to out, and everything else to messages.
type renderer struct {
	operator.PodOptions
	// annotations are the namespace's.
	annotations   map[string]string
	out, messages io.Writer

	pools  int
	failed bool
}

func newRender() *cobra.Command {
	var (
		r          renderer
		files      []string
		credential github.Credential
	)
	command := &cobra.Command{
		Use:   "render -f FILE",
		Short: "Print the pod that a manifest would run, or what admission would say of it",
		Long: "Render needs no cluster. It applies the webhooks' rules and injection to each of Paddock's kinds, " +
			"and to each StatefulSet or\n" +
			"pod with the runner label, and skips other objects. " +
			"Give it the operator's flags to see the same defaults.",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("render takes no argument; to read the file %q, write -f before it", args[0])
			}
			return nil
		},
		RunE: func(command *cobra.Command, _ []string) error {
			endpoint, err := credential.Endpoint()
			if err = errors.Join(err, r.Check()); err != nil {
				return err
			}
			r.Defaults.GitHubURL, r.out, r.messages = endpoint.Web.String(), command.OutOrStdout(),
				command.ErrOrStderr()
			r.annotations = policyAnnotations(command.Flags())
			if invalid := r.policy(metav1.NamespaceDefault).Invalid; invalid != "" {
				return errors.New("with these flags, " + invalid)
			}
			return r.renderFiles(files, command.InOrStdin())
		},
	}
	r.AddFlags(command.Flags())
	command.Flags().StringArrayVarP(&files, "filename", "f", []string{"-"},
		"File to read, or - for standard input. May be repeated.")
	for _, key := range policy.Annotations() {
		command.Flags().String(path.Base(key), "", "The namespace's annotation "+key+".")
	}
	command.Flags().StringVar(&credential.EnterpriseURL, "github-enterprise-url", "",
		"Address of the operator's Enterprise Server.")
	return command
}

// policyAnnotations are those that were given as flags of the same name.
func policyAnnotations(flags *pflag.FlagSet) map[string]string {
	annotations := map[string]string{}
	for _, key := range policy.Annotations() {
		if flag := flags.Lookup(path.Base(key)); flag.Changed {
			annotations[key] = flag.Value.String()
		}
	}
	return annotations
}

func (r *renderer) policy(namespace string) v1alpha1.Policy {
	settings := r.Policy()
	settings.DefaultAllowedScopes = v1alpha1.AllScopes()
	return settings.Of(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
		Name: cmp.Or(namespace, metav1.NamespaceDefault), Annotations: r.annotations,
	}}).Policy
}

func (r *renderer) renderFiles(names []string, stdin io.Reader) error {
	for _, name := range names {
		documents, err := manifest.ReadFile(name, stdin, manifest.Read)
		name = manifest.DisplayName(name)
		if err != nil {
			r.fail(name, err)
		}
		for _, document := range documents {
			r.render(name, document)
		}
	}
	if r.failed {
		return errReported
	}
	if r.pools == 0 {
		fmt.Fprintln(r.messages, "warning: there is no pool here: nothing is of a kind that makes runners, "+
			"or has the runner label")
	}
	return nil
}

func (r *renderer) fail(where string, errs ...error) {
	for _, err := range errs {
		r.failed = true
		fmt.Fprintf(r.messages, "error: %s: %v\n", where, err)
	}
}

func (r *renderer) refuse(where string, refusals field.ErrorList) {
	for _, refusal := range refusals {
		r.fail(where, refusal)
	}
}

func (r *renderer) warn(where string, warnings ...string) {
	for _, warning := range warnings {
		fmt.Fprintf(r.messages, "warning: %s: %s\n", where, warning)
	}
}

func (r *renderer) render(file string, document manifest.Document) {
	where := fmt.Sprintf("%s:%d: %s", file, document.Line, document.Kind)
	object, err := newObject(document.TypeMeta)
	if object == nil {
		if err != nil && document.HasHardSpace() {
			r.fail(where, document.Flaw, err)
		} else if err != nil {
			r.fail(where, err)
		} else if bytes.Contains(document.JSON, []byte(`"`+v1alpha1.AnnotationConfig+`":`)) {
			r.warn(where, "has a runner config but is not checked, since it is neither a StatefulSet nor a Pod")
		}
		return
	}
	strict, err := v1alpha1.UnmarshalStrict(document.JSON, object)
	if set, ok := object.(interface{ Tolerate([]error) []error }); ok {
		strict = set.Tolerate(strict)
	}
	if document.Flaw != nil && (err != nil || len(strict) > 0) {
		r.fail(where, document.Flaw)
	} else if document.HasHardSpace() {
		r.warn(where, document.Flaw.Error())
	}
	if misfit, ok := errors.AsType[*field.Error](err); ok {
		where = fmt.Sprintf("%s:%d: %s", file, document.LineOf(misfit.Field), document.Kind)
	}
	if err != nil {
		r.fail(where, err)
		return
	}
	var pods []*corev1.Pod
	if pool := kinds.Of(object); pool != nil {
		for _, member := range pool.Members() {
			pods = append(pods, member.FirstPod(r.Defaults))
		}
		r.pools++
	} else if document.Kind != v1alpha1.KindAutoscaler {
		return
	}
	where += " " + object.GetName()
	invalid := checkMetadata(object, pods)
	r.fail(where, strict...)
	r.refuse(where, invalid)
	refusals, warnings := webhook.Verdict(object, webhook.Validate(object, r.policy(object.GetNamespace())))
	r.warn(where, warnings...)
	r.refuse(where, refusals)
	if len(strict)+len(invalid)+len(refusals) > 0 {
		return
	}
	for _, pod := range pods {
		r.print(where, pod)
	}
}

// checkMetadata repeats what the API server would say of the name, and of the labels that reach the pod.
func checkMetadata(object client.Object, pods []*corev1.Pod) field.ErrorList {
	at, name := field.NewPath("metadata", "name"), cmp.Or(object.GetName(), object.GetGenerateName())
	switch invalid := validation.NameIsDNSSubdomain(name, object.GetName() == ""); {
	case name == "":
		return field.ErrorList{field.Required(at, "give the object a name")}
	case len(invalid) > 0:
		return field.ErrorList{field.Invalid(at, name, invalid[0])}
	case len(pods) > 0: // The sizes of a pool share its template.
		return metav1validation.ValidateLabels(pods[0].Labels, field.NewPath("the pod's labels"))
	default:
		return nil
	}
}

// newObject returns nil, without an error, for the kinds that are not Paddock's business.
func newObject(kind metav1.TypeMeta) (client.Object, error) {
	ours := v1alpha1.GroupVersion.String()
	known := cmp.Or(kinds.Named(kind.Kind), &kinds.Kind{Version: v1alpha1.GroupVersion})
	switch object := webhook.NewObject(kind.Kind); {
	case object != nil && kind.APIVersion == known.Version.String():
		return object, nil
	case known.IsOptional:
		return nil, fmt.Errorf("write apiVersion: %s", known.Version)
	case kind.APIVersion == ours:
		return nil, fmt.Errorf("%s has no such kind; check its spelling", ours)
	case kind.GroupVersionKind().Group == v1alpha1.GroupVersion.Group,
		kind.GroupVersionKind().Group == "actions.summerwind.net":
		return nil, fmt.Errorf("write apiVersion: %s", ours)
	default:
		return nil, nil
	}
}

func (r *renderer) print(where string, pod *corev1.Pod) {
	// The mark comes from the cluster, so it and the Secrets' names will differ there.
	injector := inject.Injector{Installation: runnerpod.NewInstallation("", r.OptIn), Defaults: r.Defaults}
	injector.NameJITSecret(pod, "")
	injector.Inject(pod, r.policy(pod.Namespace).Bind(runnerpod.Config(pod.Annotations)))
	pod.APIVersion, pod.Kind = "v1", v1alpha1.KindPod
	text, err := yaml.Marshal(pod)
	if err != nil {
		r.fail(where, err)
		return
	}
	fmt.Fprintf(r.out, "---\n%s", text)
}
