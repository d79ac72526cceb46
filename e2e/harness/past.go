package harness

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// InventWeek stores made-up totals for the eight days before today, which a cluster that has just started lacks.
// In each namespace, jobs with those names have run in the size large, and all but the first would fit a smaller one.
func (i *Installation) InventWeek(ctx context.Context, namespaces []string, jobs ...string) (err error) {
	random, today := rand.New(rand.NewPCG(1, 2)), usage.DayOf(time.Now())
	for day := today - 8; day < today; day++ {
		byRepository, byJob := usage.Table{}, usage.Table{}
		for position, namespace := range namespaces {
			key := usage.Key{Namespace: namespace, Kind: v1alpha1.KindRunnerSet, Pool: "ci-large", Size: "large"}
			idle := usage.SpellOf(3000+random.Int64N(9000), large)
			byRepository.Add(usage.Row{Key: key, Totals: usage.Totals{Idle: idle}})
			key.Repository = "acme/" + namespace
			for rank, name := range jobs {
				runs := (20 + random.Int64N(30)) / int64(1+position)
				if day-day.Monday() > 4 {
					runs /= 4
				}
				row := usage.Row{Key: key, Totals: inventRuns(random, runs, int64(1+3*rank))}
				byRepository.Add(row)
				row.Workflow, row.Job = "ci", name
				byJob.Add(row)
			}
		}
		page := usage.ClosedPage(i.Namespace, "invented", day)
		usage.Put(page, day, usage.ByRepository, byRepository, usage.MaxTableBytes)
		usage.Put(page, day, usage.ByJob, byJob, usage.MaxTableBytes)
		err = errors.Join(err, i.Client.Create(ctx, page))
	}
	return err
}

var large = usage.Resources{MilliCPU: 4000, MemoryMiB: 16 << 10}

// inventRuns has jobs that ask for that many times what they use.
func inventRuns(random *rand.Rand, runs, excess int64) usage.Totals {
	seconds := runs * (240 + random.Int64N(360))
	peak := usage.Resources{MilliCPU: 3100 / excess, MemoryMiB: 11_000 / excess}
	totals := usage.Totals{
		Jobs: runs, Busy: usage.SpellOf(seconds, large), Request: large, Mode: v1alpha1.ModeDockerSidecar,
		Use: usage.Use{Runs: runs, Seconds: seconds, Used: peak.Times(seconds / 2), Peak: peak},
	}
	for range runs {
		totals.Waits.Add(usage.WaitOf(time.Duration((3 + 9*random.ExpFloat64()) * float64(time.Second))))
	}
	return totals
}
