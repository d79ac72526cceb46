package spend

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/report/inventory"
)

// At these rates, an hour of twoCores costs 1.
var rates = usage.Rates{"cpu": 0.3, "memory": 0.05}

func aWeek() days {
	spare := usage.Row{
		Key:    usage.Key{Namespace: "web", Kind: "RunnerSet", Pool: "ci"},
		Totals: usage.Totals{Idle: usage.SpellOf(4*hour, twoCores), Starting: usage.SpellOf(hour/2, twoCores)},
	}
	deploy := anHour("ops", "ci", "", "deploy", twoCores)
	deploy.Repository = "acme/ops"
	return days{
		today - 8: {anHour("web", "ci", "", "too-old", twoCores)},
		today - 7: {anHour("web", "ci", "", "build", twoCores), anHour("web", "other", "", "lint", twoCores), spare},
		today:     {anHour("web", "ci", "", "build", twoCores), deploy},
	}
}

func TestEachGroupingHasEveryJobOnceAndOnlyPoolsPayForIdleRunners(t *testing.T) {
	for by, want := range map[Grouping][]string{
		ByNamespace:  {"web: 3 for 7.5, idle 4, starting 0.5", "ops: 1 for 1, idle 0, starting 0"},
		ByPool:       {"web ci: 2 for 6.5, idle 4, starting 0.5", "ops ci: 1 for 1, idle 0, starting 0", "web other: 1 for 1, idle 0, starting 0"},
		ByDay:        {"2024-09-27: 2 for 6.5, idle 4, starting 0.5", "2024-10-04: 2 for 2, idle 0, starting 0"},
		ByRepository: {"acme/app: 3 for 3, idle 0, starting 0", "acme/ops: 1 for 1, idle 0, starting 0"},
		ByWorkflow:   {"acme/app CI: 3 for 3, idle 0, starting 0", "acme/ops CI: 1 for 1, idle 0, starting 0"},
		ByJob: {
			"web ci acme/app CI build: 2 for 2, idle 0, starting 0", "ops ci acme/ops CI deploy: 1 for 1, idle 0, starting 0",
			"web other acme/app CI lint: 1 for 1, idle 0, starting 0",
		},
	} {
		report := read(t, ask(by), stored(usage.About{Prices: usage.Prices{Rates: rates}}, aWeek()))
		var got []string
		var cost float64
		for _, i := range report.Items {
			names := strings.Fields(strings.Join([]string{i.Day, i.Namespace, i.Pool, i.Repository, i.Workflow, i.Job}, " "))
			got = append(got, fmt.Sprintf("%s: %d for %v, idle %v, starting %v", strings.Join(names, " "), i.Jobs, *i.Cost, *i.IdleCost, *i.StartingCost))
			cost += *i.Cost
		}
		assert.Equal(t, want, got, by)
		assert.EqualValues(t, 4, report.Total.Jobs, by)
		assert.EqualValues(t, 4*hour, report.Total.BusySeconds, by)
		assert.Equal(t, &cost, report.Total.Cost, by)
	}
}

func TestCostIsNeverInvented(t *testing.T) {
	gpu := twoCores.Plus(usage.Resources{Devices: map[string]int64{"nvidia.com/gpu": 2}})
	pricedSize := map[string]usage.Size{"gpu": {Price: new(7.0)}}
	for about, c := range map[string]struct {
		prices  usage.Prices
		want    *float64
		missing string
	}{
		"no prices":        {missing: "There is no cost, since the chart value prices is not set."},
		"all rates":        {prices: usage.Prices{Rates: usage.Rates{"cpu": 0.3, "memory": 0.05, "nvidia.com/gpu": 2.5}}, want: new(7.0)},
		"no device's rate": {prices: usage.Prices{Rates: rates}, want: new(2.0), missing: "The cost leaves out what the chart value prices lacks: nvidia.com/gpu."},
		"a size's price":   {prices: usage.Prices{Rates: rates, Sizes: pricedSize}, want: new(8.0)},
		"only a size's":    {prices: usage.Prices{Sizes: pricedSize}, want: new(7.0), missing: "The cost leaves out what the chart value prices lacks: cpu, memory."},
		"free":             {prices: usage.Prices{Rates: usage.Rates{"cpu": 0, "memory": 0, "nvidia.com/gpu": 0}}, want: new(0.0)},
		"an edited copy":   {prices: usage.Prices{Rates: usage.Rates{"cpu": 1e308, "memory": -1, "nvidia.com/gpu": 1}}, want: new(2.0), missing: "The cost leaves out what the chart value prices lacks: cpu, memory."},
	} {
		report := read(t, ask(ByNamespace), stored(usage.About{Prices: c.prices}, days{
			today: {anHour("ml", "ci-gpu", "gpu", "train", gpu), anHour("ml", "plain", "", "lint", twoCores)},
		}))
		item := report.Items[0]
		assert.Equal(t, c.want, item.Cost, about)
		assert.Equal(t, c.missing, strings.Join(report.Missing, " "), about)
		assert.Equal(t, []float64{4 * hour, 16 * hour}, []float64{item.CPURequestedSeconds, item.MemoryRequestedGiBSeconds}, about)
		assert.Equal(t, map[string]int64{"nvidia.com/gpu": 2 * hour}, item.DeviceRequestedSeconds, about)
	}
}

func TestWaitsAreOfTheJobsWhoseWaitIsKnown(t *testing.T) {
	row := anHour("web", "ci", "", "build", twoCores)
	row.Jobs, row.Waits = 25, usage.Waits{2: 10, 30: 8, 60: 1, 300: 1}
	untimed := anHour("ops", "ci", "", "build", twoCores)
	untimed.Waits = nil
	for objective, want := range map[time.Duration]float64{29 * time.Second: 0.5, 30 * time.Second: 0.9, time.Minute: 0.95} {
		q := ask(ByNamespace)
		q.Objective = objective
		report := read(t, q, stored(usage.About{}, days{today: {row, untimed}}))
		ops, web := report.Items[0], report.Items[1]
		assert.Equal(t, []any{int64(2), int64(60), want}, []any{*web.WaitMedianSeconds, *web.WaitP95Seconds, *web.WithinObjective})
		assert.Nil(t, ops.WaitP95Seconds)
		assert.Nil(t, ops.WithinObjective)
		assert.Contains(t, report.Missing[0], "The wait of 6 of the 26 jobs is not known")
	}
}

func TestTheReportSaysWhatItLacks(t *testing.T) {
	priced := usage.About{Prices: usage.Prices{Rates: rates}}
	noServer := priced
	noServer.Unmeasured = usage.MetricsAbsent
	damaged := fill(usage.OpenPage(home, "mark"), priced, aWeek())
	damaged.BinaryData[usage.TableKey(today, usage.ByRepository)] = []byte("edited")
	folded := anHour("web", "ci", "", usage.Other, twoCores)
	folded.Repository = usage.Other
	month := ask(ByWorkflow)
	month.From = today - 30
	for want, report := range map[string]*Report{
		"No totals are stored yet.":                                     read(t, ask(ByPool)),
		"the cluster has no metrics server":                             read(t, ask(ByJob), stored(noServer, aWeek())),
		"The use of 4 of the 4 runs is not known":                       read(t, ask(ByJob), stored(priced, aWeek())),
		"kept for 14 days, so the days before 2024-09-20 are left out.": read(t, month, stored(priced, aWeek())),
		"of ConfigMap paddock-system/paddock-usage-mark is damaged":     read(t, ask(ByPool), damaged),
		"(other) sums the names":                                        read(t, ask(ByRepository), stored(priced, days{today: {folded}})),
	} {
		require.Len(t, report.Missing, 1, want)
		assert.Contains(t, report.Missing[0], want)
		assert.Nil(t, report.Total.CPUUsedSeconds, "what was not measured is not zero")
	}
}

func installedIn(namespace string) client.Object {
	return &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{
			Name: namespace, Labels: map[string]string{"app.kubernetes.io/name": "paddock"},
			Annotations: map[string]string{string(inventory.SettingServingSecret): namespace + "/cert"},
		},
		Webhooks: []admissionv1.MutatingWebhook{{NamespaceSelector: &metav1.LabelSelector{}}},
	}
}

func TestATeamSeesItsOwnAndCannotEditWhatOthersAreShown(t *testing.T) {
	one := days{today: {anHour("web", "ci", "", "build", twoCores)}}
	honest := []client.Object{installedIn(home), stored(usage.About{}, aWeek()), fill(usage.CopyPage("web", "mark", today), usage.About{}, one)}
	withLookalike := clusterWith(append(honest, fill(usage.OpenPage("web", "mark"), usage.About{}, one))...)
	for about, c := range map[string]struct {
		reader          client.Reader
		namespace, home string
		want            string
	}{
		"an administrator":        {reader: withLookalike, want: "4 jobs, copy false"},
		"who asks about one team": {reader: withLookalike, namespace: "web", want: "3 jobs, copy false"},
		"view everywhere":         {reader: viewer{Reader: clusterWith(honest...)}, want: "4 jobs, copy false"},
		"beside a lookalike":      {reader: viewer{Reader: withLookalike}, want: "paddock-system, web; name the operator's with --operator-namespace"},
		"who names the operator":  {reader: viewer{Reader: withLookalike}, home: home, want: "4 jobs, copy false"},
		"the team":                {reader: viewer{withLookalike, "web"}, namespace: "web", want: "1 jobs, copy true"},
		"that asks for all":       {reader: viewer{withLookalike, "web"}, want: "name your own namespace with -n"},
		"or for another team":     {reader: viewer{withLookalike, "web"}, namespace: "ops", want: "forbidden"},
	} {
		q := ask(ByPool)
		q.Namespace, q.Home = c.namespace, c.home
		if report, err := Read(t.Context(), c.reader, q); err != nil {
			assert.ErrorContains(t, err, c.want, about)
		} else {
			assert.Equal(t, c.want, fmt.Sprint(report.Total.Jobs, " jobs, copy ", report.IsTeamsCopy), about)
		}
	}
}

func TestEachInstallationChargesItsOwnPrices(t *testing.T) {
	one := days{today: {anHour("web", "ci", "", "build", twoCores)}}
	report := read(t, ask(ByRepository), installedIn(home), installedIn("second"), stored(usage.About{Prices: usage.Prices{Rates: rates}}, one),
		fill(usage.OpenPage("second", "other"), usage.About{Prices: usage.Prices{Rates: usage.Rates{"cpu": 5, "memory": 0}}}, one))
	assert.Equal(t, new(11.0), report.Items[0].Cost)
}
