package usage

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"github.com/paddock/paddock/internal/base/hash"
)

func oneJob(key Key, seconds int64) Row {
	requests := Resources{MilliCPU: 500, Devices: map[string]int64{"nvidia.com/gpu": 2}}
	return Row{key, Totals{Jobs: 1, Busy: SpellOf(seconds, requests), Waits: WaitOf(time.Duration(seconds) * time.Second)}}
}

// byPayer keeps what a bill needs: the namespace, and the size, which may have a price of its own.
func byPayer(rows []Row) Table {
	sums := Table{}
	for _, row := range rows {
		sums.Add(Row{Key{Namespace: row.Namespace, Size: row.Size}, row.Totals})
	}
	return sums
}

func TestFoldingBoundsATableAndDropsNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		table, name := Table{}, rapid.StringMatching(`[a-f]?`)
		for range rapid.IntRange(0, 200).Draw(t, "jobs") {
			table.Add(oneJob(Key{
				Namespace: rapid.StringMatching(`[ab]`).Draw(t, "namespace"), Pool: name.Draw(t, "pool"), Size: name.Draw(t, "size"),
				Repository: name.Draw(t, "repository"),
			}, rapid.Int64Range(0, 900).Draw(t, "seconds")))
		}
		before, limit := byPayer(table.Rows()), rapid.IntRange(0, 50).Draw(t, "limit")
		table.Fold(ByRepository, limit)
		assert.Equal(t, before, byPayer(table.Rows()))
		assert.LessOrEqual(t, len(table), limit+limit/2+2*len(before))
	})
}

func TestOneTeamsNamesCrowdNoOthersOut(t *testing.T) {
	quiet, table := Key{Namespace: "quiet", Pool: "ci", Repository: "acme/app", Job: "build"}, Table{}
	table.Add(oneJob(quiet, 1))
	for i := range 9000 {
		table.Add(oneJob(Key{Namespace: "loud", Pool: "ci", Repository: "acme/app", Job: hash.Strings(40, fmt.Sprint(i))}, 100))
	}
	page := ClosedPage("home", "mark", 1)
	Put(page, 1, ByJob, table, 20<<10)
	assert.LessOrEqual(t, len(page.BinaryData[TableKey(1, ByJob)]), 20<<10)
	assert.Contains(t, table, quiet)
	assert.Greater(t, table[Key{Namespace: "loud", Pool: "ci", Repository: Other, Workflow: Other, Job: Other}].Jobs, int64(8000))
}

func TestWaitsAreExactWhereObjectivesLie(t *testing.T) {
	var waits Waits
	assert.Zero(t, waits.Quantile(0.5))
	for seconds := range time.Duration(100) {
		waits.Add(WaitOf((seconds + 1) * time.Second))
	}
	assert.Equal(t, []int64{100, 7, 30, 45, 45}, []int64{waits.Count(), waits.Within(7 * time.Second), waits.Within(30 * time.Second),
		waits.Within(45 * time.Second), waits.Within(47 * time.Second)})
	assert.Equal(t, []time.Duration{7 * time.Second, 50 * time.Second, 95 * time.Second},
		[]time.Duration{waits.Quantile(0.07), waits.Quantile(0.5), waits.Quantile(0.95)})
}

func TestReadGivesEachDayOnceAndTellsOfDamage(t *testing.T) {
	open, draft, closed, damaged := OpenPage("home", "mark"), ClosedPage("home", "mark", 3), ClosedPage("home", "mark", 2), ClosedPage("home", "mark", 1)
	table := Table{}
	table.Add(oneJob(Key{Namespace: "ours"}, 1), oneJob(Key{Namespace: "theirs"}, 1))
	Put(open, 3, ByRepository, table, MaxTableBytes)
	Put(draft, 3, ByRepository, table, MaxTableBytes)
	Put(closed, 2, ByRepository, table, MaxTableBytes)
	damaged.BinaryData = map[string][]byte{TableKey(1, ByRepository): closed.BinaryData[TableKey(2, ByRepository)][:30]}
	lookalike := closed.DeepCopy()
	lookalike.Namespace = "ours"
	cluster := fake.NewClientBuilder().WithObjects(open, draft, closed, damaged, lookalike).Build()

	var days []Day
	result, err := Read(t.Context(), cluster, Query{Home: "home", Namespace: "ours", To: 3, Detail: ByRepository}, func(day Day, _ Row) { days = append(days, day) })
	require.NoError(t, err)
	assert.Equal(t, []Day{2, 3}, days)
	assert.ErrorContains(t, result.Damage, "home/paddock-usage-mark-1970-01-02 is damaged")
}
