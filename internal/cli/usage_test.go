package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/base/sheet"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/sizes"
	"github.com/paddock/paddock/internal/report/spend"
)

const hostileJob = "=cmd|\x1b[2J\t\n\u202e%s"

var someRates = usage.Rates{"cpu": 0.3, "memory": 0.05, "nvidia.com/gpu": 2}

// usageOf has a job that is too large for its size, one on a GPU, and an idle runner.
func usageOf(rates usage.Rates) client.WithWatch {
	large, gpu := usage.Resources{MilliCPU: 4000, MemoryMiB: 16 << 10}, usage.Resources{MilliCPU: 1000, Devices: map[string]int64{"nvidia.com/gpu": 1}}
	peak, pool := usage.Resources{MilliCPU: 500, MemoryMiB: 3 << 10}, usage.Key{Namespace: "web", Kind: "RunnerSet", Pool: "ci-large", Size: "large"}
	build := usage.Row{Key: pool, Totals: usage.Totals{
		Jobs: 3, Busy: usage.SpellOf(7200, large), Waits: usage.Waits{4: 2, 90: 1}, Request: large, Mode: v1alpha1.ModeNoDocker,
		Use: usage.Use{Runs: 2, Seconds: 7000, Used: peak.Times(3500), Peak: peak},
	}}
	build.Repository, build.Workflow, build.Job = "acme/app", "CI", hostileJob
	train := usage.Row{Key: usage.Key{Namespace: "ml", Kind: "Pod"}, Totals: usage.Totals{Jobs: 1, Busy: usage.SpellOf(1800, gpu), Request: gpu}}
	page, today, byJob, byRepository := usage.OpenPage("paddock-system", "mark"), usage.DayOf(time.Now()), usage.Table{}, usage.Table{}
	byJob.Add(build, train)
	build.Workflow, build.Job = "", ""
	byRepository.Add(build, train, usage.Row{Key: pool, Totals: usage.Totals{Idle: usage.SpellOf(3600, large), Starting: usage.SpellOf(90, large)}})
	usage.Put(page, today, usage.ByJob, byJob, usage.MaxTableBytes)
	usage.Put(page, today, usage.ByRepository, byRepository, usage.MaxTableBytes)
	usage.Abouts.Set(page, usage.About{At: time.Now(), Prices: usage.NewPrices(rates, sizes.BuiltIn())})
	return fake.NewClientBuilder().WithObjects(page).Build()
}

func usageBy(cluster client.WithWatch, by spend.Grouping) usageOptions {
	return usageOptions{
		target: &target{cluster: cluster, allNamespaces: true}, by: &choice{chosen: string(by)},
		since: span(90 * 24 * time.Hour), objective: span(30 * time.Second),
	}
}

func TestUsageIsATableWithMoneyOnlyWhereThereArePrices(t *testing.T) {
	for _, c := range []struct {
		by    spend.Grouping
		rates usage.Rates
		want  string
	}{
		{spend.ByPool, someRates, `
			POOL|JOBS|BUSY|IDLE|STARTING|CPU-HOURS|GIB-HOURS|NVIDIA.COM/GPU-HOURS|COST|OF-IT-IDLE|OF-IT-STARTING|WAIT-P50|WAIT-P95|WITHIN-30s
			web/ci-large|3|2.0h|1.0h|1m30s|12.10|48.40|0.00|6.05|2.00|0.05|4s|90s|66.6%
			ml/(pods)|1|30m0s|0s|0s|0.50|0.00|0.50|1.15|0.00|0.00|-|-|-
			TOTAL|4|2.5h|1.0h|1m30s|12.60|48.40|0.50|7.20|2.00|0.05|4s|90s|66.6%`},
		{spend.ByRepository, nil, `
			REPOSITORY|JOBS|BUSY|CPU-HOURS|GIB-HOURS|NVIDIA.COM/GPU-HOURS|WAIT-P50|WAIT-P95|WITHIN-30s
			acme/app|3|2.0h|8.00|32.00|0.00|4s|90s|66.6%
			(unknown)|1|30m0s|0.50|0.00|0.50|-|-|-
			TOTAL|4|2.5h|8.50|32.00|0.50|4s|90s|66.6%`},
		{spend.ByJob, someRates, `
			JOB|POOL|JOBS|BUSY|COST|WAIT-P50|WAIT-P95|WITHIN-30s|CPU-PEAK/REQUEST|GIB-PEAK/REQUEST|OOM|BEST-SIZE|RUNS|SAVING
			acme/app: CI / =cmd| [2J|%s|web/ci-large|3|2.0h|4.00|4s|90s|66.6%|0.50/4.00|3.00/16.00|0|small|2|3.00
			(unknown): (unknown) / (unknown)|ml|1|30m0s|1.15|-|-|-|-|-|-|-|-|-
			TOTAL|-|4|2.5h|5.15|4s|90s|66.6%|-|-|-|-|-|-`},
	} {
		var printed strings.Builder
		require.NoError(t, usageBy(usageOf(c.rates), c.by).run(t.Context(), output{Writer: &printed}, io.Discard))
		rows, notes, _ := strings.Cut(printed.String(), "\n\n")
		assert.Equal(t, strings.ReplaceAll(strings.TrimSpace(c.want), "\t", ""), regexp.MustCompile(` {3,}`).ReplaceAllString(rows, "|"))
		assert.Equal(t, c.rates == nil, strings.Contains(notes, "There is no cost"), notes)
		assert.False(t, strings.ContainsFunc(printed.String(), func(r rune) bool { return r != '\n' && redact.IsUnsafe(r) }))
	}
}

// flatten names each value of a JSON object by its path.
func flatten(into map[string]string, path string, value json.RawMessage) {
	var fields map[string]json.RawMessage
	var words string
	switch {
	case json.Unmarshal(value, &words) == nil: // Null is too.
		into[path] = string(sheet.Text(words))
	case json.Unmarshal(value, &fields) == nil:
		for name, field := range fields {
			flatten(into, strings.TrimPrefix(path+"."+name, "."), field)
		}
	default:
		into[path] = string(value)
	}
}

func TestTheCSVOfUsageHasWhatTheJSONHas(t *testing.T) {
	for _, by := range spend.Groupings() {
		var asJSON, asCSV, messages strings.Builder
		options := usageBy(usageOf(someRates), by)
		require.NoError(t, options.run(t.Context(), output{Writer: &asJSON, isJSON: true}, io.Discard))
		require.NoError(t, options.run(t.Context(), output{Writer: &asCSV, isCSV: true}, &messages))
		assert.Contains(t, messages.String(), "The wait of 1 of the 4 jobs is not known")

		var report struct{ Items []json.RawMessage }
		require.NoError(t, json.Unmarshal([]byte(asJSON.String()), &report))
		rows := readCSV(t, asCSV.String())
		require.Len(t, rows, len(report.Items), by)
		for i, row := range rows {
			fields := map[string]string{}
			flatten(fields, "", report.Items[i])
			for name, value := range fields {
				assert.Equal(t, value, row[name], "%s by %s", name, by)
			}
			for _, name := range []string{"jobs", "busySeconds", "idleSeconds", "cpuRequestedSeconds", "cost"} {
				assert.NotEmpty(t, fields[name], "%s by %s", name, by)
			}
		}
	}
}

func TestUsageRefusesWhatNoTotalsCanAnswer(t *testing.T) {
	ago := func(days int) string { return time.Now().UTC().AddDate(0, 0, -days).Format(time.DateOnly) }
	for want, args := range map[string][]string{
		"it must be pool, namespace, day, repository, workflow or job": {"--by=team"},
		"written as 2026-11-30":              {"--from=01/11/2026"},
		"either --since or --from":           {"--since=1d", "--from=" + ago(3)},
		"--to needs --from":                  {"--to=" + ago(3)},
		"is after the last":                  {"--from=" + ago(3), "--to=" + ago(5)},
		"has not come yet":                   {"--from=" + ago(-3)},
		"totals by job are kept for 14 days": {"--by=job", "--from=" + ago(30), "--to=" + ago(20)},
		"falls between two; use 45s":         {"--objective=42s"},
	} {
		code, _, messages := run(t, "", append([]string{"usage"}, args...)...)
		assert.Equal(t, 1, code, want)
		assert.Contains(t, messages, want)
	}
}

// aQuarter has 90 days of totals. Each pool has 70 jobs a day, from ten repositories with eight jobs each.
func aQuarter(pools int) client.WithWatch {
	random, today, cluster := rand.New(rand.NewPCG(1, 2)), usage.DayOf(time.Now()), fake.NewClientBuilder()
	about, request := usage.About{At: time.Now(), Prices: usage.NewPrices(someRates, sizes.BuiltIn())}, usage.Resources{MilliCPU: 4100, MemoryMiB: 16640}
	kept, pages := usage.ByJob.KeptFor(), map[usage.Day]*corev1.ConfigMap{}
	for day := today; day > today-90; day-- {
		page := usage.ClosedPage("paddock-system", "mark", day)
		if day == today {
			page = usage.OpenPage("paddock-system", "mark")
		}
		usage.Abouts.Set(page, about)
		cluster.WithObjects(page)
		if pages[day] = page; day < today-kept { // It takes as long to read as a new table would.
			repeated := pages[day+kept].BinaryData[usage.TableKey(day+kept, usage.ByRepository)]
			page.BinaryData = map[string][]byte{usage.TableKey(day, usage.ByRepository): repeated}
			continue
		}
		byJob, byRepository := usage.Table{}, usage.Table{}
		for p := range pools {
			pool := usage.Key{Namespace: fmt.Sprint("team-", p/4), Kind: "RunnerSet", Pool: fmt.Sprint("ci-", p%4), Size: "large"}
			byRepository.Add(usage.Row{Key: pool, Totals: usage.Totals{Idle: usage.SpellOf(random.Int64N(9000), request), Starting: usage.SpellOf(random.Int64N(900), request)}})
			for range 70 {
				seconds, peak := 20+random.Int64N(900), usage.Resources{MilliCPU: random.Int64N(4000), MemoryMiB: random.Int64N(8000)}
				row := usage.Row{Key: pool, Totals: usage.Totals{
					Jobs: 1, Busy: usage.SpellOf(seconds, request), Waits: usage.WaitOf(time.Duration(random.ExpFloat64() * 20e9)),
					Use: usage.Use{Runs: 1, Seconds: seconds, Used: peak.Times(seconds / 2), Peak: peak},
				}}
				row.Repository = fmt.Sprint("acme/service-", p, "-", random.IntN(10))
				byRepository.Add(row)
				row.Workflow, row.Job, row.Request = "Continuous integration", fmt.Sprint("test (shard ", random.IntN(8), ")"), request
				byJob.Add(row)
			}
		}
		usage.Put(page, day, usage.ByRepository, byRepository, usage.MaxTableBytes)
		usage.Put(page, day, usage.ByJob, byJob, usage.MaxTableBytes)
	}
	return cluster.Build()
}

// BenchmarkUsage has 160 pools and a million jobs, and ten times that. The peak includes the stored pages.
func BenchmarkUsage(b *testing.B) {
	for _, pools := range []int{160, 1600} {
		cluster := aQuarter(pools)
		for _, by := range []spend.Grouping{spend.ByPool, spend.ByJob} {
			b.Run(fmt.Sprint(pools, "/", by), func(b *testing.B) {
				options, out := usageBy(cluster, by), output{Writer: io.Discard, isJSON: true}
				options.home = "paddock-system" // The fake client would take long to list metadata.
				measure(b, func() { require.NoError(b, options.run(b.Context(), out, io.Discard)) })
			})
		}
	}
}
