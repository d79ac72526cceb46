package why

import (
	"cmp"
	"errors"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/placement"
	"github.com/paddock/paddock/internal/model/poolkey"
)

var ci = poolkey.Pool{Kind: v1alpha1.KindRunnerSet, Namespace: "team", Name: "ci"}

// newSet is a pool of acme with the label gpu, whose two runners are online.
func newSet(busy int32, reason v1alpha1.Reason) *v1alpha1.RunnerSet {
	set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci", UID: "ci"}}
	set.Spec.Organization, set.Spec.Labels, set.Spec.Replicas = "acme", []string{"gpu"}, new(int32(2))
	set.Status.AvailableReplicas, set.Status.BusyReplicas = 2, busy
	condition.Set(&set.Status.Conditions, 0, condition.State{Reason: reason})
	return set
}

func readOf(t *testing.T, objects ...client.Object) *Cluster {
	known := runtime.NewScheme()
	require.NoError(t, errors.Join(scheme.AddToScheme(known), v1alpha1.AddToScheme(known), githubv1alpha1.AddToScheme(known)))
	nodeOf := func(pod client.Object) []string { return []string{pod.(*corev1.Pod).Spec.NodeName} }
	cluster, err := Read(t.Context(),
		fake.NewClientBuilder().WithScheme(known).WithObjects(objects...).WithIndex(&corev1.Pod{}, "spec.nodeName", nodeOf).Build(), "team", 7, 2)
	require.NoError(t, err)
	return cluster
}

func TestWhatWouldBecomeOfANewJob(t *testing.T) {
	idle, full, suspended := newSet(1, v1alpha1.ReasonRunnersOnline), newSet(2, v1alpha1.ReasonRunnersOnline), newSet(0, v1alpha1.ReasonRunnersOnline)
	suspended.Spec.Suspend = true
	autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "more"}}
	autoscaler.Spec.ScaleTargetRef, autoscaler.Spec.MaxReplicas = v1alpha1.ScaleTargetRef{Kind: ci.Kind, Name: ci.Name}, new(int32(5))
	autoscaler.Spec.ScaleUpTriggers = []v1alpha1.ScaleUpTrigger{{GitHubEvent: &v1alpha1.GitHubEventTrigger{WorkflowJob: &v1alpha1.AnyEvent{}}}}
	hiding := history.Queue{Pool: ci, Hidden: []string{history.Digest("acme/app")}}.ConfigMap("mark")
	for about, c := range map[string]struct {
		objects                  []client.Object
		repository, label, group string
		cause                    Cause
		says                     string
	}{
		"an idle runner":       {objects: []client.Object{idle}, says: "has an idle runner"},
		"a full pool":          {objects: []client.Object{full}, cause: AtMaximum, says: "scale runnerset/ci --replicas=4"},
		"room to grow":         {objects: []client.Object{full, autoscaler}, says: "starts a runner for it"},
		"a suspended pool":     {objects: []client.Object{suspended}, cause: "Suspended", says: `"suspend": false`},
		"a stalled pool":       {objects: []client.Object{newSet(2, v1alpha1.ReasonCrashLoop)}, cause: "CrashLoop", says: "paddock doctor -n team"},
		"a slot set aside":     {objects: []client.Object{newSet(2, v1alpha1.ReasonSlotSetAside), autoscaler}, says: "starts a runner for it"},
		"trouble that passes":  {objects: []client.Object{newSet(2, v1alpha1.ReasonRateLimited)}, cause: "RateLimited", says: "the pool waits"},
		"a misspelt label":     {objects: []client.Object{idle}, label: "gpus", cause: NoSuchLabel, says: `nearest: "gpu", in team/ci`},
		"another scope":        {objects: []client.Object{idle}, repository: "mona/app", cause: ScopeNotServed, says: "scopes served are acme"},
		"another runner group": {objects: []client.Object{idle}, group: "secure", cause: NoSuchGroup, says: "their groups are default"},
		"a hidden group":       {objects: []client.Object{idle, hiding}, cause: GroupHidden, says: "does not admit acme/app"},
	} {
		answer := readOf(t, c.objects...).Ask(Question{
			Repository: cmp.Or(c.repository, "acme/app"), Labels: []string{cmp.Or(c.label, "gpu")}, Group: c.group,
		}, time.Now())
		assert.Equal(t, c.cause, answer.Cause, about)
		assert.Equal(t, map[bool]Verdict{true: CanRun, false: Blocked}[c.cause == ""], answer.Verdict, about)
		assert.Contains(t, strings.Join(append(answer.Chain, answer.Fix), "\n"), c.says, about)
	}
}

func TestAStandbyPromisesNoRunner(t *testing.T) {
	set := newSet(0, v1alpha1.ReasonStandby)
	set.Status.AvailableReplicas = 0
	answer := readOf(t, set).Ask(Question{Repository: "acme/app", Labels: []string{"gpu"}}, time.Now())
	assert.Equal(t, CannotTell, answer.Verdict)
	assert.Contains(t, answer.Fix, "the cluster that has the session")
}

func TestTheOperatorsReasonHoldsWhereTheClusterShowsNoOther(t *testing.T) {
	for reason, want := range map[placement.Reason]Cause{
		placement.NoAccess: NoAccess, placement.GroupHidden: GroupHidden, placement.NoMatch: "",
	} {
		unmatched := history.Queue{Pool: poolkey.Pool{Kind: history.KindNone, Namespace: "paddock"}, Jobs: []history.Entry{
			history.NewEntry(job.Job{ID: 7, State: job.Queued, Repository: "acme/app", Labels: []string{"gpu"}}, reason),
		}}
		answers := readOf(t, newSet(0, v1alpha1.ReasonRunnersOnline), unmatched.ConfigMap("mark")).Explain(Link{"acme/app", 1, 7}, time.Now())
		require.Len(t, answers, 1)
		assert.Equal(t, want, answers[0].Cause, reason)
	}
}

func TestOnlyTheJobsThatWereAskedAboutAreKept(t *testing.T) {
	logOf := func(name string, id int64) *corev1.ConfigMap {
		return history.Logs.New(client.ObjectKey{Namespace: "team", Name: name}, "",
			history.Log{Pool: ci, Jobs: []history.Job{{ID: id, Repository: "acme/app", Runner: name}}})
	}
	cluster := readOf(t, logOf("asked", 7), logOf("other", 8))
	assert.Len(t, cluster.jobs, 1)
	assert.Equal(t, 0, ExitCode(cluster.Explain(Link{"acme/app", 1, 7}, time.Now())))
	assert.Equal(t, 2, ExitCode(cluster.Explain(Link{"acme/app", 1, 9}, time.Now())))
}

func TestASizeThatHasNoRunnerSetYetHasItsPoolsTrouble(t *testing.T) {
	set := newSet(0, v1alpha1.ReasonNotOptedIn)
	set.Spec.Sizes = []string{"small", "large"}
	answer := readOf(t, set).Ask(Question{Repository: "acme/app", Labels: []string{"ci-large"}}, time.Now())
	assert.Equal(t, []any{Blocked, Cause(v1alpha1.ReasonNotOptedIn), "team/ci-large"}, []any{answer.Verdict, answer.Cause, answer.Pool})
}

func TestAnUnheardJobIsBlamedOnlyOnScaleSetsThatCouldHoldIt(t *testing.T) {
	var objects []client.Object
	for name, busy := range map[string]int32{"ci": 2, "full": 2, "roomy": 1, "elsewhere": 2} {
		set := newSet(busy, v1alpha1.ReasonRunnersOnline)
		set.Name, set.UID, set.Spec.Registration = name, types.UID(name), v1alpha1.RegistrationScaleSet
		if objects = append(objects, set); name == "elsewhere" {
			set.Spec.Organization = "mona"
		}
	}
	objects = append(objects, history.Queue{Pool: ci, Hidden: []string{history.Digest("acme/app")}}.ConfigMap("mark"))
	answer := readOf(t, objects...).Explain(Link{"acme/app", 1, 7}, time.Now())[0]
	assert.Equal(t, []any{CannotTell, AtMaximum}, []any{answer.Verdict, answer.Cause})
	assert.Equal(t, []string{"team/full"}, regexp.MustCompile(`team/\w+`).FindAllString(strings.Join(answer.Chain, "\n"), -1))
}
