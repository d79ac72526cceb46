package migrate

import (
	"cmp"
	"context"
	"errors"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/cli/arcvalues"
	"github.com/paddock/paddock/internal/jobs/receiver"
	"github.com/paddock/paddock/internal/report/inventory"
)

// Mode is one of ARC's two.
type Mode string

// The modes.
const (
	Legacy    Mode = "legacy"
	ScaleSets Mode = "scale sets"
)

// Controller is a Deployment of ARC's.
type Controller struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
	Mode      Mode   `json:"mode"`
	// HelmRelease is empty unless Helm has installed it from ARC's own chart.
	HelmRelease string `json:"release,omitempty"`
	// Watches is the one namespace that it is limited to, or empty.
	Watches string `json:"watches,omitempty"`

	isRunning bool
	// parent is the Helm release of another chart that holds it, and flux the HelmRelease that would put it back.
	parent string
	flux   client.ObjectKey
	// values are in the form of ARC's chart.
	values               arcvalues.Values
	credential, receiver Secret
	// remove names what must be deleted beside it, if Helm cannot do that.
	remove []string
}

// Secret is one in a controller's namespace. Its name is empty if there is none.
type Secret struct {
	Name string
	// GoesWithARC is true of one that ARC's chart has made.
	GoesWithARC bool
}

func (c *Controller) serves(namespace string) bool { return c.Watches == "" || c.Watches == namespace }

func (c *Controller) String() string { return c.Namespace + "/" + c.Name }

func (s *Survey) readControllers(ctx context.Context, cluster client.Reader) error {
	var managers []*appsv1.Deployment
	servers := map[string][]*appsv1.Deployment{}
	err := inventory.Each(ctx, cluster, &appsv1.DeploymentList{}, func(deployment *appsv1.Deployment) {
		if manager, _ := managerOf(deployment); manager != nil {
			managers = append(managers, deployment.DeepCopy())
		}
		if v1alpha1.FindContainer(deployment.Spec.Template.Spec.Containers, webhookServer) != nil {
			servers[deployment.Namespace] = append(servers[deployment.Namespace], deployment.DeepCopy())
		}
	})
	if err != nil || len(managers) == 0 {
		return err
	}
	routes, err := readWebhooks(ctx, cluster)
	if err != nil {
		return err
	}
	for _, deployment := range managers {
		manager, mode := managerOf(deployment)
		c := Controller{
			Namespace: deployment.Namespace, Name: deployment.Name, Mode: mode,
			isRunning: deployment.Status.Replicas > 0,
			Watches:   cmp.Or(flagOf(manager, "watch-namespace"), flagOf(manager, "watch-single-namespace")),
		}
		if err := c.readSettings(ctx, cluster, deployment, manager); err != nil {
			return err
		}
		if err := c.readCompanions(ctx, cluster, deployment, servers[c.Namespace], routes[c.Namespace]); err != nil {
			return err
		}
		s.Controllers = append(s.Controllers, c)
	}
	return nil
}

// managerOf goes by the program's flags as well as by its image, which a mirror can rename.
func managerOf(deployment *appsv1.Deployment) (*corev1.Container, Mode) {
	containers := deployment.Spec.Template.Spec.Containers
	for i := range containers {
		switch c, image := &containers[i], path.Base(containers[i].Image); {
		case deployment.Labels["app.kubernetes.io/name"] == "paddock", isOtherProgram(c):
		case slices.Contains(c.Args, "--auto-scaling-runner-set-only"),
			strings.HasPrefix(image, "gha-runner-scale-set-controller"):
			return c, ScaleSets
		case strings.HasPrefix(image, "actions-runner-controller"),
			slices.Contains(c.Command, "/manager") && flagOf(c, "runner-image") != "":
			return c, Legacy
		}
	}
	return nil, ""
}

const webhookServer = "github-webhook-server"

// isOtherProgram is true of those that share the controller's image.
func isOtherProgram(c *corev1.Container) bool {
	return runs(c, webhookServer) || runs(c, "actions-metrics-server")
}

func runs(c *corev1.Container, program string) bool {
	return c.Name == program || slices.Contains(c.Command, "/"+program)
}

func flagsOf(c *corev1.Container, name string) (values []string) {
	for i, arg := range c.Args {
		key, value, isJoined := strings.Cut(strings.TrimLeft(arg, "-"), "=")
		switch {
		case key != name || !strings.HasPrefix(arg, "-"):
		case isJoined:
			values = append(values, value)
		case i+1 < len(c.Args) && !strings.HasPrefix(c.Args[i+1], "-"):
			values = append(values, c.Args[i+1])
		default:
			values = append(values, "true")
		}
	}
	return values
}

func flagOf(c *corev1.Container, name string) string {
	values := append([]string{""}, flagsOf(c, name)...)
	return values[len(values)-1]
}

// secretOf names the Secret from which a container reads any of these keys.
func secretOf(c *corev1.Container, keys ...string) string {
	for _, variable := range c.Env {
		if from := variable.ValueFrom; from != nil && from.SecretKeyRef != nil &&
			slices.Contains(keys, from.SecretKeyRef.Key) {
			return from.SecretKeyRef.Name
		}
	}
	return ""
}

func (c *Controller) readSettings(
	ctx context.Context, cluster client.Reader, own *appsv1.Deployment, manager *corev1.Container,
) error {
	name := own.Annotations["meta.helm.sh/release-name"]
	stored, err := readHelmRelease(ctx, cluster, c.Namespace, name)
	if err != nil {
		return err
	}
	if stored.isARCsChart() {
		c.HelmRelease, c.values = name, stored.Values
	} else {
		c.parent, c.values = name, deploymentValues(own, manager)
	}
	c.flux.Namespace = own.Labels["helm.toolkit.fluxcd.io/namespace"]
	c.flux.Name = own.Labels["helm.toolkit.fluxcd.io/name"]
	if c.Mode == ScaleSets {
		return nil
	}
	c.credential.Name = secretOf(manager, "github_token", "github_app_id", "github_app_private_key",
		"github_basicauth_password")
	return c.credential.read(ctx, cluster, c.Namespace)
}

// readCompanions picks a legacy controller's own from the webhook servers and the routes of its namespace.
func (c *Controller) readCompanions(
	ctx context.Context, cluster client.Reader, own *appsv1.Deployment, servers []*appsv1.Deployment,
	routes []webhookRoute,
) error {
	if c.Mode == ScaleSets {
		return nil
	}
	const instance = "app.kubernetes.io/instance" // It tells apart several teams' programs in one namespace.
	for _, server := range servers {
		if server.Labels[instance] == own.Labels[instance] {
			container := v1alpha1.FindContainer(server.Spec.Template.Spec.Containers, webhookServer)
			c.receiver.Name = secretOf(container, receiver.SecretKey)
			c.remove = append(c.remove, "deployment/"+server.Name)
			arcvalues.Set(c.values, "githubWebhookServer.enabled", true)
		}
	}
	webhooks, err := webhooksOf(ctx, cluster, own, routes)
	c.remove = append(c.remove, webhooks...)
	return errors.Join(err, c.receiver.read(ctx, cluster, c.Namespace))
}

// read forgets a Secret that does not exist, which ARC allows.
func (s *Secret) read(ctx context.Context, cluster client.Reader, namespace string) error {
	if s.Name == "" {
		return nil
	}
	stored := &corev1.Secret{}
	err := cluster.Get(ctx, client.ObjectKey{Namespace: namespace, Name: s.Name}, stored)
	*s = Secret{Name: stored.Name, GoesWithARC: stored.Labels["app.kubernetes.io/managed-by"] == "Helm"}
	return client.IgnoreNotFound(err)
}
