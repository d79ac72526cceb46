package harness

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/tools"
)

// ScaleSets is the chart value with which an installation serves AutoscalingRunnerSets.
const ScaleSets = "scaleSets.enabled=true"

// Options vary an installation.
type Options struct {
	// OptIn defaults to the installation's name, so that installations do not meet.
	OptIn string
	// Values are arguments of helm's --set.
	Values []string
	// Args and Env are added to the operator's.
	Args, Env []string
	// OwnCertificate leaves the certificate to the chart, and its mounting to MountCertificate.
	OwnCertificate bool
	// Version defaults to Today. Its CRDs are left to the caller, since the whole cluster shares them.
	Version Version
	// GitHubOf, if set, is an installation in another world, whose GitHub this one uses too.
	GitHubOf *Installation
}

// Installation is a release of the chart whose Deployment is replaced by local
// processes. They run with the chart's flags, RBAC and webhook configurations.
type Installation struct {
	*World
	// Name is that of the release and its Service. Install gives it to the namespace too.
	Name, Namespace, OptIn string
	GitHub                 *githubsim.Server
	GitHubURL              string
	// Token is the operator's credential. It reaches the owner acme and the enterprise big.
	Token string
	// Hook delivers to the receiver, if the chart's values turn that on.
	Hook githubsim.Hook
	// Args are the operator's flags, for replicas that start from now on.
	Args     []string
	Replicas []*Replica

	version                Version
	values, extraArgs, env []string
	admission, receiver    *Service
	objects                []*unstructured.Unstructured
	// serving is the replica in memory that gets the requests.
	serving atomic.Pointer[inProcess]
}

// Prepare makes an installation's GitHub, and puts nothing into the cluster.
func (w *World) Prepare(release, namespace string, options Options) *Installation {
	i := &Installation{
		World: w, Name: release, Namespace: namespace, OptIn: cmp.Or(options.OptIn, release), GitHub: githubsim.New(),
		version: cmp.Or(options.Version, Today()), extraArgs: options.Args, env: options.Env,
	}
	if i.GitHubURL = "http://github." + release + ".test"; options.GitHubOf != nil {
		i.GitHub, i.GitHubURL = options.GitHubOf.GitHub, options.GitHubOf.GitHubURL
	}
	i.GitHub.Spare(tools.AgentVersion) // The real agent is older than GitHub allows.
	w.Network.Add(i.githubHost(), i.GitHub)
	i.Token = i.GitHub.AddToken("acme", "enterprises/big")
	if i.Hook.Secret = "hook-secret-" + release; w.IsInMemory() {
		i.serveInMemory()
	} else {
		i.admission, i.receiver = NewService(), NewService()
		i.Hook.URL = "http://" + i.receiver.Address()
	}
	return i
}

// Install applies the chart. It starts no replica.
func (w *World) Install(ctx context.Context, options Options) (i *Installation, err error) {
	name := "paddock-" + strconv.FormatInt(w.installations.Add(1), 10)
	i = w.Prepare(name, name, options)
	values := []string{
		"crds.enabled=false", "optInValue=" + i.OptIn, "githubEnterpriseServerURL=" + i.GitHubURL,
		"replicaCount=1", "enableLeaderElection=false",
	}
	err = w.Client.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})
	bundle := []byte("none")
	if w.IsInMemory() { // With no secret among its values, the chart renders the same every time.
		err = errors.Join(err,
			i.createSecret(ctx, name, "controller-manager", map[string]string{"github_token": i.Token}))
	} else {
		values = append(values, "authSecret.create=true", "authSecret.github_token="+i.Token)
		if err == nil && !options.OwnCertificate {
			bundle, err = i.SupplyCertificate(ctx)
		}
	}
	if !options.OwnCertificate {
		values = append(values, "admissionWebHooks.existingSecret="+name+"-serving-cert",
			"admissionWebHooks.caBundle="+base64.StdEncoding.EncodeToString(bundle))
	}
	if err == nil && slices.Contains(options.Values, ScaleSets) {
		err = w.AddScaleSetsCRD()
	}
	if i.values = slices.Concat(values, options.Values); err == nil {
		err = i.applyChart(ctx)
	}
	if err == nil && !w.IsInMemory() {
		err = i.writeKubeconfig(ctx)
	}
	return i, err
}

func (i *Installation) githubHost() string { return strings.TrimPrefix(i.GitHubURL, "http://") }

func (i *Installation) kubeconfig() string { return i.Path(i.Name + ".kubeconfig") }

// applyChart applies on the server, as helm does, so that it serves an upgrade too.
func (i *Installation) applyChart(ctx context.Context) error {
	objects, err := i.version.renderChart(ctx, i.Name, i.Namespace, i.values)
	if err != nil {
		return err
	}
	return i.apply(ctx, objects)
}

// Adopt starts the replica of a release that a user's own helm command has installed or upgraded.
// On the simulated nodes, the release's pods run no program.
func (i *Installation) Adopt(ctx context.Context) error {
	text, err := i.Command(ctx, "helm", "get", "manifest", i.Name, "-n", i.Namespace).Output()
	if err != nil {
		return fmt.Errorf("read the release: %w", err)
	}
	objects, err := Decode(text)
	objects = slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return !slices.Contains([]string{"Deployment", "Service"}, object.GetKind()) &&
			!strings.HasSuffix(object.GetKind(), "WebhookConfiguration")
	})
	if err := errors.Join(err, i.apply(ctx, objects), i.writeKubeconfig(ctx)); err != nil {
		return err
	}
	replica, err := i.Launch()
	if err == nil {
		err = replica.WaitUntil(ctx, func() error { return i.MountCertificate(ctx) })
	}
	if err != nil {
		return err
	}
	return replica.Serve(ctx)
}

// apply leaves out the Deployment, and aims the webhooks at the local replicas.
func (i *Installation) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	for _, object := range objects {
		switch kind := object.GetKind(); {
		case kind == "Deployment":
			var deployment appsv1.Deployment
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment); err != nil {
				return err
			}
			i.Args = slices.Concat(deployment.Spec.Template.Spec.Containers[0].Args, i.extraArgs)
			continue
		case kind == "Service":
			// The API server still checks the certificate against the Service's own name.
			object.Object["spec"] = map[string]any{"type": "ExternalName", "externalName": "localhost"}
		case strings.HasSuffix(kind, "WebhookConfiguration") && !i.IsInMemory():
			port, _ := strconv.ParseInt(cluster.Port(i.admission.Address()), 10, 64)
			webhooks, _ := object.Object["webhooks"].([]any)
			for _, webhook := range webhooks {
				fields, _ := webhook.(map[string]any)
				_ = unstructured.SetNestedField(fields, port, "clientConfig", "service", "port")
			}
		}
		// The server refuses an unknown field in what is applied.
		applied := client.ApplyConfigurationFromUnstructured(object)
		if err := i.Client.Apply(ctx, applied, client.FieldOwner("helm"), client.ForceOwnership); err != nil {
			return fmt.Errorf("apply %s %s: %w", object.GetKind(), object.GetName(), err)
		}
		i.objects = append(i.objects, object)
	}
	return nil
}

func (i *Installation) writeKubeconfig(ctx context.Context) error {
	token, err := i.Clientset.CoreV1().ServiceAccounts(i.Namespace).CreateToken(ctx, i.Name,
		&authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(
			int64(30 * 24 * time.Hour / time.Second))}}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return i.WriteKubeconfig(i.kubeconfig(), token.Status.Token)
}

// Uninstall stops the replicas and the simulated GitHub, and removes the chart's objects.
func (i *Installation) Uninstall(ctx context.Context) {
	for _, replica := range slices.Clone(i.Replicas) {
		replica.Kill()
	}
	if i.IsInMemory() {
		return // It has its cluster to itself.
	}
	for _, object := range slices.Backward(i.objects) {
		_ = i.Client.Delete(ctx, object)
	}
	i.admission.Close()
	i.receiver.Close()
	i.Network.Remove(i.githubHost())
}

// Log is all that the installation's replicas have printed.
func (i *Installation) Log() string {
	data, _ := os.ReadFile(i.logPath())
	return string(data)
}

func (i *Installation) logPath() string { return i.Path(i.Name + ".log") }
