package web

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"maragu.dev/gomponents"

	"github.com/paddock/paddock/internal/report/fleet"
	"github.com/paddock/paddock/internal/report/inventory"
	"github.com/paddock/paddock/internal/report/spend"
	"github.com/paddock/paddock/internal/report/why"
)

// words are what a reader sees of some HTML.
func words(node gomponents.Node) string {
	return strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(fmt.Sprint(node), " ")), " ")
}

func anyVisit() *visit { return &visit{Dashboard: &Dashboard{}, zone: time.UTC} }

func TestAJobsUseStandsBesideItsRequest(t *testing.T) {
	fit := &spend.Fit{CPURequest: 4, MemoryRequestGiB: 16, CPUPeak: new(0.5)}
	shown := recentRuns(&spend.Item{Subject: spend.Subject{Namespace: "team", Pool: "ci"}, Jobs: 3, MeasuredJobs: 2, Fit: fit})
	assert.Equal(t, "Requested beside used 3 recent runs, 2 measured, most lately in team/ci CPU, in cores 0.50 at its peak, of 4.00 requested "+
		"Memory, in GiB ? at its peak, of 16.00 requested Best size ?", words(shown))
	assert.Equal(t, []string{`<meter value="0.5" max="4"`}, regexp.MustCompile(`<meter value="\S*" max="\S*"`).FindAllString(fmt.Sprint(shown), -1))
}

func TestTheBestSizeComesWithItsReason(t *testing.T) {
	for want, fit := range map[string]spend.Fit{
		"small which it has":                                         {Size: "small", Advice: &spend.Advice{Size: "small"}},
		"small in place of large, with a saving of 1.50":             {Size: "large", Advice: &spend.Advice{Size: "small", Saving: new(1.5)}},
		"small with a saving of 2.00 CPU-hours, 0.00 GiB-hours":      {Advice: &spend.Advice{Size: "small", CPUSavedSeconds: 7200}},
		"large in place of small, since 2 of them ran out of memory": {Size: "small", OutOfMemoryJobs: 2, Advice: &spend.Advice{Size: "large"}},
		"large in place of small, to hold its peaks":                 {Size: "small", Advice: &spend.Advice{Size: "large"}},
	} {
		assert.Contains(t, words(fitTiles(&fit)), "Best size "+want)
	}
}

func TestWithoutPricesUsageIsInHours(t *testing.T) {
	day := &spend.Item{CPURequestedSeconds: 5400}
	report := &spend.Report{Items: []*spend.Item{day}, Total: day}
	shown := words(anyVisit().usagePage(&usageView{ByDay: report, ByTeam: report}).main)
	assert.Regexp(t, `CPU-hours 1.50 .*Runner-hours by day.*It is zero so far`, shown)
	assert.NotContains(t, shown, "Cost")
}

func TestAPoolsPageSaysWhatItLeavesOut(t *testing.T) {
	pool := &fleet.Pool{Pool: inventory.Pool{Namespace: "team", Kind: "RunnerSet", Name: "ci", Runners: make([]inventory.Runner, 3)}}
	pool.Parts = []*fleet.Pool{{Size: "gpu"}}
	assert.Regexp(t, `gpu The operator has not made this size.*Runners 1 of 3 .*To list them all: paddock status -n team runnerset/ci`,
		words(anyVisit().poolPage(&poolView{Pool: pool, Shown: pool.Runners[:1]}).main))
}

func TestAJobsWaitForANodeHasABarOfItsOwn(t *testing.T) {
	queued := time.Unix(1_800_000_000, 0)
	job := &why.Job{QueuedAt: queued, SchedulingFrom: queued, Scheduling: new(why.Seconds(30)), StartedAt: queued.Add(time.Minute), EndedAt: queued.Add(2 * time.Minute)}
	assert.Regexp(t, `<rect class="waiting".*<rect class="scheduling" x="0.00%" width="24.85%">.*<rect class="running"`,
		anyVisit().burstRows(newTimeline([]*why.Job{job}, job.EndedAt).Bursts[0]))
}
