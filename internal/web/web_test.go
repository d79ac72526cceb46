package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/operator"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/mirror"
)

type still struct {
	client.Reader
	outage *mirror.Outage
}

func (still) ForgetRefusals() {}

func (s still) Outage() *mirror.Outage { return s.outage }

func dashboardOf(outage *mirror.Outage, objects ...client.Object) *Dashboard {
	cluster := fake.NewClientBuilder().WithScheme(operator.Scheme()).WithObjects(objects...).
		WithIndex(&corev1.Pod{}, "spec.nodeName", func(client.Object) []string { return nil }).Build()
	return New(Options{Cluster: still{cluster, outage}, Name: "test", Namespace: "team", Home: "paddock-system"})
}

func poolIn(name string, reason v1alpha1.Reason) *v1alpha1.RunnerSet {
	set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: name}}
	set.Spec.Repository = "acme/app"
	condition.Set(&set.Status.Conditions, 0, condition.New(reason, "so <b>it</b> says"))
	return set
}

func (d *Dashboard) answer(method, address string) *httptest.ResponseRecorder {
	response := httptest.NewRecorder()
	d.ServeHTTP(response, httptest.NewRequest(method, strings.ReplaceAll(address, "KEY", d.key), nil))
	return response
}

func (d *Dashboard) text(t *testing.T, path string) string {
	response := d.answer(http.MethodGet, "http://localhost"+path+"key=KEY")
	require.Equal(t, http.StatusOK, response.Code, response.Body)
	return strings.Join(strings.Fields(response.Body.String()), " ")
}

func TestOnlyTheLinkOpensIt(t *testing.T) {
	d := dashboardOf(nil, poolIn("classified", v1alpha1.ReasonRunnersOnline))
	for address, status := range map[string]int{
		"http://127.0.0.1:8417/?key=KEY": 200, "http://localhost:9000/pools/team/runnerset/classified?key=KEY": 200,
		"http://127.0.0.1:8417/": 403, "http://127.0.0.1:8417/?key=": 403, "http://127.0.0.1:8417/?key=KEYx": 403,
		"http://127.0.0.1:8417/usage.csv": 403, "http://127.0.0.1:8417/web.go": 403,
		"http://rebound.test:8417/?key=KEY": 421, "http://localhost.rebound.test/?key=KEY": 421,
	} {
		response := d.answer(http.MethodGet, address)
		assert.Equal(t, status, response.Code, address)
		assert.Equal(t, status == 200, strings.Contains(response.Body.String(), "classified"), address)
		assert.Equal(t, status == 200, strings.Contains(response.Body.String(), d.key), address)
		assert.Equal(t, "no-referrer", response.Header().Get("Referrer-Policy"))
	}
	assert.Equal(t, http.StatusMethodNotAllowed, d.answer(http.MethodPost, "http://localhost/?key=KEY").Code)
	assert.NotEqual(t, d.key, dashboardOf(nil).key)
}

func TestAMistakeInAnAddressIsNamed(t *testing.T) {
	for query, says := range map[string]string{
		"usage?days=91": "days must be a number from 0 to 90", "usage?days=week": "days must be", "usage?objective=30": "such as 30s",
		"usage?objective=33s": "use 35s", "usage.csv?by=%0Acolour": "such as pool or job",
	} {
		response := dashboardOf(nil).answer(http.MethodGet, "http://localhost/"+query+"&key=KEY")
		assert.Equal(t, http.StatusBadRequest, response.Code, query)
		assert.Contains(t, response.Body.String(), says)
	}
}

func TestWhatIsBrokenComesFirstAndTheRestIsFolded(t *testing.T) {
	objects := []client.Object{poolIn("a", v1alpha1.ReasonCapped), poolIn("b", v1alpha1.ReasonStarting), poolIn("c", v1alpha1.ReasonSuspended)}
	for _, name := range []string{"d", "e", "f", "g"} {
		objects = append(objects, poolIn(name, v1alpha1.ReasonImagePullFailed))
	}
	page := dashboardOf(nil, objects...).text(t, "/?")
	assert.Regexp(t, `Needs action <small>5<.*Broken.*team/d<.*kubectl -n team edit runnerset/d<.*1 more.*Warning.*team/a<.*paddock doctor -n team`, page)
	assert.NotContains(t, page, "<b>")
}

func TestOneFaultIsOneProblemAndNamesWhatExists(t *testing.T) {
	whole := poolIn("ci", v1alpha1.ReasonCredentialInvalid)
	whole.UID, whole.Spec.Sizes = "ci", []string{"small", "large"}
	orphan := &v1alpha1.HorizontalRunnerAutoscaler{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "orphan"}}
	orphan.Spec.ScaleTargetRef.Name = "gone"
	condition.Set(&orphan.Status.Conditions, 0, condition.New(v1alpha1.ReasonTargetNotFound, "it is gone"))
	objects := []client.Object{whole, orphan}
	for _, size := range whole.Spec.Sizes {
		sized := whole.OfSize(size)
		sized.Status = whole.Status
		objects = append(objects, sized)
	}
	d := dashboardOf(nil, objects...)
	assert.Regexp(t, `Needs action <small>2<.*>team/ci</a>.*</span> team hra/orphan<`, d.text(t, "/?"))
	assert.Contains(t, d.text(t, "/pools/team/runnerset/ci-small?"), "Broken")
}

func TestOldFiguresAreCalledSo(t *testing.T) {
	hourAgo := time.Now().Add(-time.Hour)
	totals := usage.OpenPage("paddock-system", "mark")
	usage.Abouts.Set(totals, usage.About{At: hourAgo})
	assert.Contains(t, dashboardOf(nil, totals).text(t, "/usage?"), "These totals are 60m old")

	noon := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	assert.Regexp(t, `Not current.*cannot be reached.*as of 1 Mar 21:00:00.*refused`,
		dashboardOf(&mirror.Outage{Since: noon, Cause: errors.New("refused")}).text(t, "/job?zone=Asia/Tokyo&"))

	named := metav1.ObjectMeta{Namespace: "paddock-system", Name: "paddock", Labels: map[string]string{"app.kubernetes.io/name": "paddock", "app.kubernetes.io/instance": "paddock"}}
	deployment := &appsv1.Deployment{ObjectMeta: named}
	deployment.Spec.Template.Spec.Containers = []corev1.Container{{Args: []string{"--enable-leader-election=true", "--leader-election-id=paddock"}}}
	webhooks := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: named, Webhooks: []admissionv1.MutatingWebhook{{NamespaceSelector: &metav1.LabelSelector{}}}}
	webhooks.Namespace, webhooks.Annotations = "", map[string]string{string(inventory.SettingServingSecret): "paddock-system/tls"}
	lease := &coordinationv1.Lease{ObjectMeta: named, Spec: coordinationv1.LeaseSpec{RenewTime: &metav1.MicroTime{Time: hourAgo}}}
	assert.Regexp(t, `Not current.*The figures are old.*no replica has renewed`, dashboardOf(nil, deployment, webhooks, lease).text(t, "/?"))
}

func TestOnlyAJobAtThePoolsGitHubIsALink(t *testing.T) {
	const path = "/acme/app/actions/runs/1/job/2"
	for link, isLink := range map[string]bool{
		"https://github.com" + path: true, "https://GitHub.com/acme/app/actions/runs/1": true,
		"http://github.com" + path: false, "https://github.com.x.test" + path: false, "https://github.com@x.test" + path: false,
		"https://user@github.com" + path: false, "https://github.com:8443" + path: false, "javascript://github.com" + path: false,
		"https://github.com/login/oauth/authorize": false, "github.com" + path: false, "": false,
	} {
		assert.Equal(t, isLink, onGitHub("https://github.com/", link) != "", link)
	}
	assert.Empty(t, onGitHub("", "https://github.com"+path))
	assert.Empty(t, onGitHub("javascript://x/", "javascript://x"+path), "a team can edit its pool's record")
}

func TestACommandIsSetApartFromTheWordsOfAFix(t *testing.T) {
	for fix, want := range map[string]step{
		"paddock doctor -A": {"", "paddock doctor -A"}, "run the job again": {"run the job again", ""},
		`wait, or run: kubectl patch -p '{"a": 1}'`: {"wait, or run: ", `kubectl patch -p '{"a": 1}'`},
		"# correct the manifest":                    {"correct the manifest", ""},
	} {
		assert.Equal(t, want, stepOf(fix))
	}
}

func TestAChartOfNinetyDaysHasBarsAndNoStyleOfItsOwn(t *testing.T) {
	values := slices.Repeat([]float64{4.7}, 91)
	chart, err := barChart(slices.Repeat([]string{"22 Dec"}, 91), " s", values, values)
	require.NoError(t, err)
	assert.NotContains(t, chart, "style")
	assert.Regexp(t, `ink1">10 s<.*ink1">5 s<.*ink1">0 s<`, strings.ReplaceAll(string(chart), "\n", " "))
	bars := regexp.MustCompile(`M (\d+) \d+\sL (\d+) [^"]*" class="ink[34]"`).FindAllStringSubmatch(string(chart), -1)
	require.Len(t, bars, 2*91)
	assert.NotEqual(t, bars[0][1], bars[0][2], "a bar has a width")
}
