package scenarios

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	eventsv1 "k8s.io/api/events/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const (
	allowedScopes  = "acme, acme/*, enterprises/big"
	provideAccount = "rbac.allowGrantingKubernetesContainerModePermissions=true"
)

// quick spares a real cluster's tests the longest waits. A test whose outcome depends on one of them belongs in
// memory, where the flags are the chart's own and the machine's speed decides nothing.
var quick = []string{
	"--github-poll-interval=1s", "--github-fast-poll-interval=250ms", "--github-reads-per-hour=1000000", "--github-removals-per-minute=10000",
	"--patience=5s", "--sweep-interval=3s", "--token-retention=3s", "--credential-refresh-interval=1s", "--removal-grace-period=1s",
	"--lost-node-wait=1s", "--cleanup-retry=1s", "--shutdown-delay=0", "--metrics-secure=false",
}

// team is one opted-in namespace, as seen by a test.
type team struct {
	*testing.T
	*harness.Installation
	ctx       context.Context //nolint:containedctx // It is the test's.
	namespace string
	shared    *shared
	// apiOutages are the periods in which the test had the API server down.
	apiOutages [][2]time.Time
}

// shared is common to all teams of an installation.
type shared struct {
	// closed are the teams' namespaces, once they have been checked.
	closed []string
	// mayDie are the jobs that the test kills on purpose.
	mayDie []int64
	// complaint is why a wait has failed.
	complaint error
}

// mayKill names jobs that the test is about to kill, and returns the first.
func (tm *team) mayKill(jobs ...int64) int64 {
	tm.shared.mayDie = append(tm.shared.mayDie, jobs...)
	return jobs[0]
}

func (tm *team) overlapsAPIOutage(from, to time.Time) bool {
	return slices.ContainsFunc(tm.apiOutages, func(outage [2]time.Time) bool { return !from.After(outage[1]) && !to.Before(outage[0]) })
}

// refusedRequests are the log's lines about RBAC. A starting API server refuses everyone until it has read the roles.
func (tm *team) refusedRequests() (lines []string) {
	const lag = 10 * time.Second // A refusal is logged only when its pass ends.
	for line := range strings.Lines(tm.Log()) {
		stamp, _, _ := strings.Cut(line, "\t")
		at, _ := time.Parse("2006-01-02T15:04:05.000Z0700", stamp)
		if strings.Contains(line, "is forbidden: User") && !tm.overlapsAPIOutage(at.Add(-lag), at) {
			lines = append(lines, line)
		}
	}
	return lines
}

// install makes an installation without starting it.
func install(t *testing.T, options harness.Options) *team {
	t.Helper()
	if !worldOf(t).IsInMemory() {
		options.Args, options.Env = slices.Concat(quick, options.Args), append(options.Env, "GOGC=300")
	}
	installation, err := worldOf(t).Install(t.Context(), options)
	require.NoError(t, err)
	return newTeam(t, installation)
}

// newTeam checks, when the test ends, the promises that hold for every test.
func newTeam(t *testing.T, installation *harness.Installation) *team {
	t.Helper()
	installation.GitHub.Configure(func(s *githubsim.Settings) {
		if s.ZombieTime = time.Second; !installation.IsInMemory() {
			s.RateLimit = 1000000
		}
	})
	tm := &team{T: t, Installation: installation, ctx: context.WithoutCancel(t.Context()), shared: &shared{}}
	t.Cleanup(func() {
		log := installation.Log()
		tm.assertNoSecret("the log", log)
		assert.Empty(t, tm.refusedRequests(), "the operator lacks a permission")
		assert.NotContains(t, log, "panic")
		if _, report, raced := strings.Cut(log, "DATA RACE"); raced {
			t.Errorf("The operator has a data race:%.6000s", report)
		}
		assert.Empty(t, slices.DeleteFunc(tm.killedJobs(), func(job githubsim.Job) bool {
			return slices.Contains(tm.shared.mayDie, job.ID)
		}), "killed jobs")
		if t.Failed() {
			t.Logf("The operator's log:\n%s", log)
		}
		if tm.shared.complaint != nil { // Whoever reads only the end of the output needs this most.
			t.Logf("The wait that failed: %v", tm.shared.complaint)
		}
		installation.Uninstall(tm.ctx)
		for _, name := range tm.shared.closed {
			tm.emptyNamespace(name)
		}
	})
	return tm
}

// start makes a running installation with one team.
func start(t *testing.T, options harness.Options) *team {
	t.Helper()
	tm := install(t, options)
	tm.startReplica()
	tm.namespace = tm.addNamespace(allowedScopes)
	return tm
}

func args(flags ...string) harness.Options    { return harness.Options{Args: flags} }
func values(values ...string) harness.Options { return harness.Options{Values: values} }

var namespaces atomic.Int64

func newNamespaceName() string { return fmt.Sprint("team-", namespaces.Add(1)) }

func (tm *team) addNamespace(scopes string) string {
	name := newNamespaceName()
	require.NoError(tm, tm.AddTeam(tm.ctx, name, scopes))
	tm.Cleanup(func() { tm.closeNamespace(name) })
	return name
}

var crashOutput = regexp.MustCompile(`"exitCode":3,"reason":"Error","message":"fatal: cannot read settings[^"]*"`)

// closeNamespace checks a namespace for leaked secrets.
func (tm *team) closeNamespace(name string) {
	for _, list := range []client.ObjectList{
		&corev1.PodList{}, &eventsv1.EventList{}, &corev1.ConfigMapList{}, &v1alpha1.RunnerSetList{}, &v1alpha1.RunnerList{},
	} {
		require.NoError(tm, tm.Client.List(tm.ctx, list, client.InNamespace(name)))
		// The kubelet copies the end of a failed container's log, and one of the test images prints its own token.
		tm.assertNoSecret(fmt.Sprintf("%T", list), crashOutput.ReplaceAllString(toJSON(list), ""))
	}
	var sets githubv1alpha1.AutoscalingRunnerSetList
	if err := tm.Client.List(tm.ctx, &sets, client.InNamespace(name)); !meta.IsNoMatchError(err) {
		require.NoError(tm, err)
		tm.assertNoSecret("an AutoscalingRunnerSet", toJSON(sets))
	}
	if tm.Failed() {
		tm.Logf("Namespace %s:\n%s", name, tm.in(name).describe())
	}
	if !tm.IsInMemory() {
		tm.shared.closed = append(tm.shared.closed, name)
	}
}

// in is the same test in another namespace.
func (tm *team) in(namespace string) *team {
	other := *tm
	other.namespace = namespace
	return &other
}

// describe has a line for each of the namespace's pools, pods and events.
func (tm *team) describe() string {
	var text strings.Builder
	for _, object := range tm.all(runnerSet, deployment, replicaSet, autoscalerKind, statefulSet) {
		fmt.Fprintf(&text, "%s/%s: %s\n", object.GetKind(), object.GetName(), toJSON(object.Object["status"]))
	}
	for _, pod := range tm.pods() {
		delete(pod.Annotations, v1alpha1.AnnotationConfig)
		fmt.Fprintf(&text, "Pod/%s: %s on %q, gates %v, deletion %v, %v\n", pod.Name, pod.Status.Phase, pod.Spec.NodeName,
			pod.Spec.SchedulingGates, pod.DeletionTimestamp, pod.Annotations)
	}
	var events eventsv1.EventList
	tm.list(&events)
	slices.SortStableFunc(events.Items, func(a, b eventsv1.Event) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	for _, event := range events.Items {
		fmt.Fprintf(&text, "%s %s/%s %s %s: %s\n", event.CreationTimestamp.Format(time.TimeOnly), event.Regarding.Kind, event.Regarding.Name, event.Type, event.Reason, event.Note)
	}
	return text.String()
}

// emptyNamespace takes a finished test's load off the cluster, once its operator has gone. Deleting the namespace
// would cost hundreds of requests, and make the tests that wait for a namespace to go wait behind all the others.
func (tm *team) emptyNamespace(name string) {
	patch := func(object client.Object, metadata string) {
		_ = tm.Client.Patch(tm.ctx, object, client.RawPatch(types.MergePatchType, []byte(`{"metadata":`+metadata+`}`)))
	}
	ours := v1alpha1.GroupVersion.String()
	for _, kind := range [][2]string{
		{ours, v1alpha1.KindAutoscaler}, {ours, deployment}, {ours, replicaSet}, {ours, v1alpha1.KindRunner}, {ours, runnerSet},
		{githubv1alpha1.GroupVersion.String(), autoscalingSet}, {"apps/v1", statefulSet}, {"apps/v1", "Deployment"}, {"batch/v1", "Job"}, {"v1", "Pod"},
	} {
		list := &metav1.PartialObjectMetadataList{TypeMeta: metav1.TypeMeta{APIVersion: kind[0], Kind: kind[1] + "List"}}
		_ = tm.Client.List(tm.ctx, list, client.InNamespace(name))
		for i := range list.Items {
			object := &list.Items[i]
			if object.APIVersion, object.Kind = kind[0], kind[1]; len(object.Finalizers) > 0 {
				patch(object.DeepCopy(), `{"finalizers":null}`)
			}
			_ = tm.Client.Delete(tm.ctx, object, client.GracePeriodSeconds(0), client.PropagationPolicy(metav1.DeletePropagationBackground))
		}
	}
	patch(&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, fmt.Sprintf(`{"labels":{%q:null}}`, v1alpha1.LabelOptIn))
}

// other is a second team of the same installation.
func (tm *team) other(scopes string) *team { return tm.in(tm.addNamespace(scopes)) }

func (tm *team) assertNoSecret(where, text string) {
	for _, secret := range tm.GitHub.Secrets() {
		assert.False(tm, strings.Contains(text, secret), "a secret is in %s", where)
	}
}

func (tm *team) startReplica() *harness.Replica {
	replica, err := tm.StartReplica(tm.ctx)
	require.NoError(tm, err)
	return replica
}

// restart is kill -9 and a new start, with more flags if any are given.
func (tm *team) restart(flags ...string) {
	tm.Replicas[0].Kill()
	tm.Args = append(tm.Args, flags...)
	tm.startReplica()
}

func (tm *team) requests(matches func(githubsim.Request) bool) (n int) {
	for _, request := range tm.GitHub.Requests() {
		if matches(request) {
			n++
		}
	}
	return n
}

func (tm *team) tryKubectl(args ...string) (string, error) {
	return tm.Kubectl(tm.ctx, "", append([]string{"-n", tm.namespace}, args...)...)
}

func (tm *team) kubectl(args ...string) string {
	tm.Helper()
	output, err := tm.tryKubectl(args...)
	require.NoError(tm, err)
	return output
}

// tryApply is plain kubectl apply. In memory, it prints only the warnings.
func (tm *team) tryApply(manifest string) (string, error) {
	if !tm.IsInMemory() {
		return tm.Kubectl(tm.ctx, manifest, "-n", tm.namespace, "apply", "-f", "-")
	}
	var output strings.Builder
	config := rest.CopyConfig(tm.Config)
	config.WarningHandler = rest.NewWarningWriter(&output, rest.WarningWriterOptions{})
	applier, err := client.New(config, client.Options{})
	require.NoError(tm, err)
	objects, err := harness.Decode([]byte(manifest))
	for _, object := range objects {
		object.SetNamespace(tm.namespace)
		err = errors.Join(err, applier.Apply(tm.ctx, client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("test")))
	}
	return output.String(), err
}

// tryCreate is quicker than kubectl, for objects whose path into the cluster is not the point.
func (tm *team) tryCreate(manifest string, options ...client.CreateOption) error {
	objects, err := harness.Decode([]byte(manifest))
	require.NoError(tm, err)
	for _, object := range objects {
		if namespaced, _ := tm.Client.IsObjectNamespaced(object); namespaced && object.GetNamespace() == "" {
			object.SetNamespace(tm.namespace)
		}
		err = errors.Join(err, tm.Client.Create(tm.ctx, object, append(options, client.FieldValidation("Strict"))...))
	}
	return err
}

func (tm *team) create(manifest string) {
	tm.Helper()
	require.NoError(tm, tm.tryCreate(manifest))
}

func (tm *team) key(name string) client.ObjectKey {
	return client.ObjectKey{Namespace: tm.namespace, Name: name}
}

// get reads an object that must exist.
func get[T any, P interface {
	*T
	client.Object
}](tm *team, name string) P {
	tm.Helper()
	object := P(new(T))
	tm.until(func() error { return tm.Client.Get(tm.ctx, tm.key(name), object) })
	return object
}

func (tm *team) list(list client.ObjectList, options ...client.ListOption) {
	tm.Helper()
	tm.until(func() error {
		return tm.Client.List(tm.ctx, list, append(options, client.InNamespace(tm.namespace))...)
	})
}

// patchNamespace takes a merge patch of its metadata.
func (tm *team) patchNamespace(metadata string) {
	tm.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: tm.namespace}}
	require.NoError(tm, tm.Client.Patch(tm.ctx, namespace, client.RawPatch(types.MergePatchType, []byte(`{"metadata":`+metadata+`}`))))
	if tm.IsInMemory() {
		synctest.Wait() // Admission goes by the operator's cache.
	}
}

func (tm *team) allowScopes(scopes string) { tm.setPolicy("allowed-scopes=" + scopes) }

// setPolicy takes the namespace's annotations as kubectl does, without their prefix.
func (tm *team) setPolicy(changes ...string) {
	tm.Helper()
	annotations := map[string]*string{}
	for _, change := range changes {
		key, value, isSet := strings.Cut(v1alpha1.GroupVersion.Group+"/"+change, "=")
		if annotations[strings.TrimSuffix(key, "-")] = nil; isSet {
			annotations[key] = &value
		}
	}
	tm.patchNamespace(`{"annotations":` + toJSON(annotations) + `}`)
}

func (tm *team) putSecret(namespace, name string, data map[string]string) {
	tm.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, StringData: data}
	if tm.Client.Update(tm.ctx, secret) != nil {
		require.NoError(tm, tm.Client.Create(tm.ctx, secret))
	}
}

func (tm *team) tokenSecrets() []corev1.Secret {
	var list corev1.SecretList
	tm.list(&list, client.HasLabels{v1alpha1.LabelInstallation})
	return list.Items
}

// events are the namespace's from Paddock, each as "Reason: message".
func (tm *team) events() (texts []string) {
	var list eventsv1.EventList
	tm.list(&list)
	for _, event := range list.Items {
		if event.ReportingController == "paddock" {
			texts = append(texts, event.Reason+": "+event.Note)
		}
	}
	return texts
}

func (tm *team) untilEvent(reason v1alpha1.Reason) (text string) {
	tm.Helper()
	tm.until(func() error {
		events := tm.events()
		i := slices.IndexFunc(events, func(event string) bool { return strings.HasPrefix(event, string(reason)+": ") })
		if i < 0 {
			return fmt.Errorf("no event %s among %q", reason, events)
		}
		text = events[i]
		return nil
	})
	return text
}

func (tm *team) untilLog(text string) {
	tm.Helper()
	tm.untilTrue("the log says "+text, func() bool { return strings.Contains(tm.Log(), text) })
}
