package cli

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"runtime/metrics"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	kruntime "k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/cli/migrate"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/report/doctor"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/why"
	"github.com/paddock/paddock/webhook/inject"
)

// fleet is a cluster in which each team has an autoscaled RunnerDeployment, the kind with the most objects.
// It makes each object as it is listed, so that only what a command keeps takes memory.
type fleet struct {
	client.WithWatch
	teams, runners int
	// annotations gives those of a team's namespace.
	annotations func(team int) map[string]string
	pod         *corev1.Pod
	log         string

	mu sync.Mutex
	// largest is the most objects that one reply has had, by the list's type.
	largest map[string]int
}

func ownScopes(team int) map[string]string {
	return map[string]string{v1alpha1.AnnotationAllowedScopes: fmt.Sprintf("acme/app-%d, acme/team-%[1]d-*", team)}
}

func ownLabels(team int) map[string]string {
	return map[string]string{v1alpha1.AnnotationAllowedScopes: "acme/*", v1alpha1.AnnotationAllowedLabels: fmt.Sprintf("ci-%d", team)}
}

func newFleet(teams, runners, jobs int) *fleet {
	scheme := operator.Scheme()
	f := &fleet{teams: teams, runners: runners, annotations: ownScopes, largest: map[string]int{}}
	f.WithWatch = fake.NewClientBuilder().WithScheme(scheme).WithRESTMapper(testrestmapper.TestOnlyStaticRESTMapper(scheme)).
		WithObjects(&admissionv1.MutatingWebhookConfiguration{
			ObjectMeta: metav1.ObjectMeta{
				Name: "paddock", Labels: map[string]string{"app.kubernetes.io/name": "paddock"},
				Annotations: map[string]string{string(inventory.SettingDockerDaemon): "Rootless"},
			},
			Webhooks: []admissionv1.MutatingWebhook{{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelOptIn: "enabled"}}}},
		}).Build()
	runner := podtemplate.ReplicaRunner(podtemplate.DeploymentReplicaSet(f.deployment(0)), 0)
	runner.UID = "runner"
	f.pod = podtemplate.RunnerPod(runner, podtemplate.Defaults{RunnerImage: "summerwind/actions-runner", DockerImage: "docker"})
	(&inject.Injector{}).Inject(f.pod, kinds.Of(f.pod).Config)
	f.pod.Spec.NodeName, f.pod.Spec.SchedulingGates = "node-a", nil
	log, at := history.Log{Pool: poolkey.Pool{Kind: v1alpha1.KindRunnerDeployment, Name: "ci"}}, history.Second(time.Now().Add(-time.Hour))
	for i := range int64(jobs) {
		id := 77_777_000 + i // Each team has its own number in place of the sevens.
		log.Jobs = append(log.Jobs, history.Job{
			ID: id, Run: id, Repository: "acme/app-TEAM", Workflow: "Continuous integration", Name: "build (linux, amd64)",
			URL:    fmt.Sprintf("https://github.com/acme/app-TEAM/actions/runs/%d/job/%[1]d", id),
			Runner: fmt.Sprint("ci-runner-10-f6b0b827-", id), Pod: "ci-runner-10", Node: "node-a", Result: "success",
			QueuedAt: at, CreatedAt: at, UngatedAt: at, BoundAt: at, StartedAt: at, EndedAt: at.Add(time.Duration(i) * time.Second),
		})
	}
	f.log = state.Encode(log)
	return f
}

func teamName(team int) string { return fmt.Sprint("team-", team) }

func (f *fleet) deployment(team int) *v1alpha1.RunnerDeployment {
	d := &v1alpha1.RunnerDeployment{ObjectMeta: metav1.ObjectMeta{Namespace: teamName(team), Name: "ci", UID: types.UID(teamName(team))}}
	d.Spec.Replicas, d.Spec.Template.Spec.Repository, d.Spec.Template.Spec.Labels = new(int32(f.runners)), fmt.Sprint("acme/app-", team), []string{"ci"}
	d.Status.AvailableReplicas, d.Status.BusyReplicas = int32(f.runners), int32(f.runners)
	condition.Set(&d.Status.Conditions, 0, condition.New(v1alpha1.ReasonRunnersOnline, "online"))
	return d
}

// maker gives how many objects of a list's type each team has, and a function that makes them for one team.
func (f *fleet) maker(list client.ObjectList) (int, func(team int) func(int) client.Object) {
	one := func(object func(team int) client.Object) func(int) func(int) client.Object {
		return func(team int) func(int) client.Object { return func(int) client.Object { return object(team) } }
	}
	replicaSet := func(team int) *v1alpha1.RunnerReplicaSet {
		set := podtemplate.DeploymentReplicaSet(f.deployment(team))
		set.UID = types.UID(fmt.Sprint("set-", team))
		return set
	}
	switch list.(type) {
	case *corev1.NamespaceList:
		return 1, one(func(team int) client.Object {
			return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{
				Name: teamName(team), Labels: map[string]string{v1alpha1.LabelOptIn: "enabled"}, Annotations: f.annotations(team),
			}}
		})
	case *v1alpha1.RunnerDeploymentList:
		return 1, one(func(team int) client.Object { return f.deployment(team) })
	case *v1alpha1.RunnerReplicaSetList:
		return 1, one(func(team int) client.Object { return replicaSet(team) })
	case *v1alpha1.HorizontalRunnerAutoscalerList:
		return 1, one(func(team int) client.Object {
			a := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: teamName(team), Name: "ci"}}
			a.Spec.ScaleTargetRef.Name, a.Spec.MinReplicas, a.Spec.MaxReplicas = "ci", new(int32(0)), new(int32(f.runners))
			a.Spec.Metrics = []v1alpha1.MetricSpec{{Type: v1alpha1.MetricQueuedJobs}}
			condition.Set(&a.Status.Conditions, 0, condition.New(v1alpha1.ReasonScaled, "scaled"))
			return a
		})
	case *v1alpha1.RunnerList:
		return f.runners, func(team int) func(int) client.Object {
			set := replicaSet(team)
			return func(i int) client.Object {
				runner := podtemplate.ReplicaRunner(set, i)
				runner.UID = types.UID(fmt.Sprint("runner-", team, "-", i))
				return runner
			}
		}
	case *corev1.PodList:
		return f.runners, func(team int) func(int) client.Object {
			set := replicaSet(team).Name
			return func(i int) client.Object {
				pod := f.pod.DeepCopy()
				pod.Namespace, pod.Name, pod.UID = teamName(team), fmt.Sprint(set, "-", i), types.UID(fmt.Sprint("pod-", team, "-", i))
				pod.Labels[v1alpha1.LabelReplicaSet], pod.OwnerReferences[0].UID = set, types.UID(fmt.Sprint("runner-", team, "-", i))
				return pod
			}
		}
	default:
		return 0, nil
	}
}

// stored makes each team's ConfigMap of the kinds that a selector asks for.
func (f *fleet) stored(selector labels.Selector) (int, func(team int) func(int) client.Object) {
	var makers []func(team int) *corev1.ConfigMap
	if selector.Matches(labels.Set(history.Logs.Labels(""))) {
		makers = append(makers, func(team int) *corev1.ConfigMap {
			stored := history.Logs.Empty(client.ObjectKey{Namespace: teamName(team), Name: "history"}, "")
			own := strings.NewReplacer("TEAM", strconv.Itoa(team), "77777", strconv.Itoa(10_000+team))
			stored.Data = map[string]string{history.Logs.Key: own.Replace(f.log)}
			return stored
		})
	}
	if selector.Matches(labels.Set(record.Format.Labels(""))) {
		makers = append(makers, func(team int) *corev1.ConfigMap {
			states := map[types.UID]record.RunnerState{}
			for i := range f.runners {
				states[types.UID(fmt.Sprint("pod-", team, "-", i))] = record.StateBusy
			}
			name := client.ObjectKey{Namespace: teamName(team), Name: record.Name(kinds.Of(f.deployment(team)).Group())}
			return record.Format.New(name, "", record.Record{Runners: states})
		})
	}
	return len(makers), func(team int) func(int) client.Object { return func(i int) client.Object { return makers[i](team) } }
}

func (f *fleet) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	asked := (&client.ListOptions{LabelSelector: labels.Everything()}).ApplyOptions(options)
	each, makerFor := f.maker(list)
	if _, isStored := list.(*corev1.ConfigMapList); isStored {
		each, makerFor = f.stored(asked.LabelSelector)
	}
	if makerFor == nil {
		return f.WithWatch.List(ctx, list, options...)
	}
	next, end := 0, each*f.teams
	if team, err := strconv.Atoi(strings.TrimPrefix(asked.Namespace, "team-")); err == nil {
		next, end = each*team, each*(team+1)
	} else if asked.Namespace != "" {
		return nil
	}
	// No pod lacks a node, and the objects of one kind are labelled alike.
	if each == 0 || asked.FieldSelector != nil || !asked.LabelSelector.Matches(labels.Set(makerFor(0)(0).GetLabels())) {
		return nil
	}
	if asked.Continue != "" {
		next, _ = strconv.Atoi(asked.Continue)
	}
	if limit := int(asked.Limit); limit > 0 && next+limit < end {
		end = next + limit
		list.SetContinue(strconv.Itoa(end))
	}
	var items []kruntime.Object
	for next < end {
		for team, object := next/each, makerFor(next/each); next < end && next/each == team; next++ {
			items = append(items, object(next%each))
		}
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	kind := fmt.Sprintf("%T", list)
	f.largest[kind] = max(f.largest[kind], len(items))
	return meta.SetList(list, items)
}

func (*fleet) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }

func (*fleet) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}

// overFleet are the commands that read all namespaces.
var overFleet = map[string]func(context.Context, *fleet, io.Writer) error{
	"status": func(ctx context.Context, f *fleet, to io.Writer) error {
		return statusOptions{poolChoice: poolChoice{target: &target{cluster: f}}}.run(ctx, output{Writer: to})
	},
	"jobs": func(ctx context.Context, f *fleet, to io.Writer) error {
		return jobsOptions{target: &target{cluster: f}}.run(ctx, output{Writer: to})
	},
	"jobs as JSON": func(ctx context.Context, f *fleet, to io.Writer) error {
		return jobsOptions{target: &target{cluster: f}}.run(ctx, output{Writer: to, isJSON: true})
	},
	"jobs that failed": func(ctx context.Context, f *fleet, to io.Writer) error {
		return jobsOptions{target: &target{cluster: f}, failed: true}.run(ctx, output{Writer: to})
	},
	"why": func(ctx context.Context, f *fleet, to io.Writer) error {
		id := int64(10_000+f.teams-1) * 1000
		cluster, err := why.Read(ctx, f, "", id)
		if err == nil {
			link := why.Link{Repository: fmt.Sprint("acme/app-", f.teams-1), Run: id, Job: id}
			printAnswers(output{Writer: to}, whyReport{Answers: cluster.Explain(link, time.Now())})
		}
		return err
	},
	"doctor": func(ctx context.Context, f *fleet, to io.Writer) error {
		printResults(output{Writer: to}, doctor.ExamineAll(ctx, f))
		return ctx.Err()
	},
	"doctor in one scope": func(ctx context.Context, f *fleet, to io.Writer) error {
		f.annotations = ownLabels
		printResults(output{Writer: to}, doctor.ExamineAll(ctx, f))
		return ctx.Err()
	},
	"migrate": func(ctx context.Context, f *fleet, to io.Writer) error {
		survey, err := migrate.Read(ctx, f, "enabled")
		if err != nil {
			return err
		}
		survey.Paddock = nil
		plan, err := migrate.NewPlan(survey, migrate.Request{Settings: policy.Settings{OptIn: "enabled"}}, time.Now())
		if err == nil {
			printPlan(output{Writer: to}, plan, false)
		}
		return err
	},
}

func TestCommandsReadALargeClusterInPagesAndMissNothing(t *testing.T) {
	const teams, runners = 60, 10
	for name, want := range map[string]struct {
		text  string
		count int
	}{
		"status": {" 10        0          0      10 ", teams}, "jobs": {"success", 2 * teams}, "why": {"It ran.", 1},
		"migrate": {"acme/app-", teams},
	} {
		f, printed := newFleet(teams, runners, 2), &strings.Builder{}
		require.NoError(t, overFleet[name](t.Context(), f, printed))
		assert.Equal(t, want.count, strings.Count(printed.String(), want.text), "%s: %.600s", name, printed)
		assert.Less(t, f.largest["*v1.ConfigMapList"], teams, name)
		assert.Less(t, max(f.largest["*v1.PodList"], f.largest["*v1alpha1.RunnerList"]), teams*runners, name)
	}
}

func TestTenTimesTheTeamsCostTenTimesTheWork(t *testing.T) {
	for _, name := range []string{"doctor", "why", "migrate"} {
		allocations := func(teams int) float64 {
			f := newFleet(teams, 1, 1)
			return testing.AllocsPerRun(1, func() { require.NoError(t, overFleet[name](t.Context(), f, io.Discard)) })
		}
		assert.Less(t, allocations(200), 11*allocations(20), name)
	}
}

// BenchmarkFleet has the size of the benchmark's largest fleet, with full histories, and ten times that.
func BenchmarkFleet(b *testing.B) {
	for name, command := range overFleet {
		for _, teams := range []int{100, 1000} {
			b.Run(fmt.Sprint(name, "/", teams), func(b *testing.B) {
				f, answer := newFleet(teams, 100, 517), &counter{}
				measure(b, func() { require.NoError(b, command(b.Context(), f, answer)) })
				b.ReportMetric(float64(answer.bytes)/float64(b.N)/(1<<20), "answer-MiB")
			})
		}
	}
}

type counter struct{ bytes int }

func (c *counter) Write(data []byte) (int, error) {
	c.bytes += len(data)
	return len(data), nil
}

// measure also reports the heap's peak, garbage included.
func measure(b *testing.B, command func()) {
	runtime.GC()
	sample, peak := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}, uint64(0)
	ctx, stop := context.WithCancel(b.Context())
	var sampling sync.WaitGroup
	sampling.Go(func() {
		for ticks := time.Tick(2 * time.Millisecond); ctx.Err() == nil; <-ticks {
			metrics.Read(sample)
			peak = max(peak, sample[0].Value.Uint64())
		}
	})
	for b.Loop() {
		command()
	}
	stop()
	sampling.Wait()
	b.ReportMetric(float64(peak)/(1<<20), "peak-MiB")
}
