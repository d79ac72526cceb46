package doctor

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/certs"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/report/inventory"
)

// installCommand installs Paddock, or upgrades the installation that serves the namespace and keeps its values.
func (e *examination) installCommand() string {
	return fmt.Sprintf("helm upgrade --install %s manifests/chart -n %s --create-namespace --reset-then-reuse-values",
		e.installation.HelmRelease(), e.installation.Namespace())
}

// operatorFlag is false if the operator has no such flag, or the user may not see it.
func (e *examination) operatorFlag(ctx context.Context, name string) (value string, isKnown bool) {
	args, _ := e.operatorArgs(ctx)
	for _, arg := range slices.Backward(args) {
		if value, isKnown = strings.CutPrefix(arg, "--"+name+"="); isKnown {
			return value, true
		}
	}
	return "", false
}

func (e *examination) lookAtOperator() string {
	return fmt.Sprintf("kubectl -n %[1]s get pods && kubectl -n %[1]s logs -l app.kubernetes.io/name=paddock",
		e.installation.Namespace())
}

func checkCRDs(cluster client.Client) Result {
	const check = "CRDs"
	var needed, missing []string
	for _, kind := range kinds.Custom() {
		if !kind.IsOptional {
			needed = append(needed, kind.Name)
		}
	}
	for _, kind := range append(needed, v1alpha1.KindAutoscaler) {
		_, err := cluster.RESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind(kind).GroupKind(),
			v1alpha1.GroupVersion.Version)
		if meta.IsNoMatchError(err) {
			missing = append(missing, kind)
		} else if err != nil {
			return unreadable(check, err)
		}
	}
	if len(missing) > 0 {
		return fail(check, "the cluster does not know "+strings.Join(missing, ", "),
			"kubectl apply -f manifests/base/crds.yaml")
	}
	return ok(check, "all five kinds are served")
}

func (e *examination) findInstallation(ctx context.Context) Result {
	const check = "installation"
	all, err := inventory.Installations(ctx, e.cluster)
	if err != nil {
		return unreadable(check, err)
	}
	for _, found := range all {
		if !e.installation.IsKnown() ||
			found.OptIn == cmp.Or(e.namespace.Labels[v1alpha1.LabelOptIn], v1alpha1.DefaultOptInValue) {
			e.installation = found
		}
	}
	if !e.installation.IsKnown() {
		return fail(check, "there is no mutating webhook configuration of Paddock's", "%s", e.installCommand())
	}
	return ok(check, "%s, in namespace %s", e.installation.Name, e.installation.Namespace())
}

func (e *examination) isOptedIn() bool {
	value := e.namespace.Labels[v1alpha1.LabelOptIn]
	return value != "" && value == cmp.Or(e.installation.OptIn, value)
}

// staysWithARC is true of a namespace that must not simply be opted in, since two controllers would then serve it.
func (e *examination) staysWithARC() bool {
	return !e.isOptedIn() && e.namespace.Labels[v1alpha1.LabelOptIn] == policy.StaysWithARC
}

func (e *examination) checkOptIn() Result {
	const check = "opt-in"
	if e.staysWithARC() {
		return skip(check, "the namespace is left to ARC; to move it, run: paddock migrate "+e.namespace.Name)
	}
	if !e.isOptedIn() {
		return fail(check, "no installation serves namespace "+e.namespace.Name,
			"kubectl label --overwrite namespace %s %s=%s", e.namespace.Name, v1alpha1.LabelOptIn,
			cmp.Or(e.installation.OptIn, v1alpha1.DefaultOptInValue))
	}
	return ok(check, "namespace %s has the label", e.namespace.Name)
}

func (e *examination) checkCertificate(ctx context.Context) Result {
	const check = "certificate"
	if !e.installation.IsKnown() {
		return skip(check, "the installation is not known")
	}
	secret, servingSecret := &corev1.Secret{}, e.installation.Object(inventory.SettingServingSecret)
	err := e.cluster.Get(ctx, servingSecret, secret)
	if err != nil && !apierrors.IsNotFound(err) {
		return unreadable(check, err)
	}
	var expiry time.Time
	if err == nil {
		expiry, err = verify(secret.Data[corev1.TLSCertKey], e.installation.CABundle)
	}
	if name := e.installation.Object(inventory.SettingCertificate); name.Name != "" {
		const describe = "kubectl -n %s describe certificates,issuers"
		if err != nil {
			return fail(check, fmt.Sprintf("%v; %s", err, certs.ExplainCertificate(ctx, e.cluster, name)), describe,
				name.Namespace)
		}
		// One who may not read the Certificate still learns that today's is good.
		if trouble, _ := certs.Trouble(ctx, e.cluster, name); trouble != "" {
			return fail(check, trouble, describe, name.Namespace)
		}
	}
	if err == nil {
		return ok(check, "trusted by the API server until %s", expiry.Format(time.RFC3339))
	}
	if _, isOwn := e.operatorFlag(ctx, "self-managed-cert-secret"); isOwn {
		return fail(check, err.Error()+"; the operator issues it by itself", "%s", e.lookAtOperator())
	}
	const create = "kubectl -n %s create secret tls %s --cert=tls.crt --key=tls.key"
	if apierrors.IsNotFound(err) {
		return fail(check, err.Error(), create, servingSecret.Namespace, servingSecret.Name)
	}
	// The fault may be the CA's, so the key that is there stays.
	return fail(check, err.Error(), create+" && %[3]s --set admissionWebHooks.existingSecret=%[2]s "+
		`--set admissionWebHooks.caBundle="$(base64 < ca.crt | tr -d '\n')"`,
		servingSecret.Namespace, servingSecret.Name+"-new", e.installCommand())
}

func verify(chainPEM, caBundle []byte) (expiry time.Time, err error) {
	chain, err := cert.ParseCertsPEM(chainPEM)
	if err != nil {
		return expiry, errors.New("the serving Secret holds no certificate")
	}
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	if !options.Roots.AppendCertsFromPEM(caBundle) {
		return expiry, errors.New("the webhook configuration has no CA")
	}
	for _, intermediate := range chain[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	_, err = chain[0].Verify(options)
	return chain[0].NotAfter, err
}

// checkWebhook sends a pod that only Paddock would refuse, so that no quota or other policy can blur the answer.
func (e *examination) checkWebhook(ctx context.Context) Result {
	const check, canary = "webhook", "paddockDoctor"
	if !e.isOptedIn() {
		return skip(check, "the namespace has not opted in")
	}
	err := e.trials.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: e.namespace.Name, GenerateName: "paddock-doctor-",
			Labels:      map[string]string{v1alpha1.LabelRunner: "true"},
			Annotations: map[string]string{v1alpha1.AnnotationConfig: canary + ": true"},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: v1alpha1.ContainerRunner, Image: "none"}}},
	}, client.DryRunAll)
	switch {
	case err == nil:
		return fail(check, "a runner pod was admitted without reaching Paddock; if the chart value scope limits the "+
			"installation, add the namespace there", "%s", e.installCommand())
	case strings.Contains(err.Error(), canary):
		return ok(check, "the API server reaches it")
	case apierrors.IsForbidden(err):
		return unreadable(check, err)
	default:
		return fail(check, err.Error(), "%s", e.lookAtOperator())
	}
}
