package meter

import (
	"cmp"
	"slices"

	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// heading names a table.
type heading struct {
	Day    usage.Day    `json:"day"`
	Detail usage.Detail `json:"detail"`
}

// sheet is rows for one table. The JSON form is stored in clusters.
type sheet struct {
	heading
	Rows []usage.Row `json:"rows"`
}

type tables map[heading]usage.Table

func (t tables) add(to heading, rows ...usage.Row) {
	if t[to] == nil {
		t[to] = usage.Table{}
	}
	t[to].Add(rows...)
}

// totals are those of the open days.
type totals struct {
	// firstOpen takes whatever comes too late for an earlier day.
	firstOpen usage.Day
	// unsaved is the part of all that the open page lacks.
	all, unsaved tables
}

func (t *totals) add(to heading, rows ...usage.Row) {
	to.Day = max(to.Day, t.firstOpen)
	t.all.add(to, rows...)
	t.unsaved.add(to, rows...)
}

// addRun books a whole job to the day on which it ended.
func (t *totals) addRun(r run, today usage.Day) {
	row := usage.Row{Key: r.key, Totals: usage.Totals{
		Jobs: 1, Busy: usage.SpellOf(seconds(r.StartedAt, r.EndedAt), r.requests), Use: r.use,
	}}
	if !r.QueuedAt.IsZero() {
		row.Waits = usage.WaitOf(r.StartedAt.Sub(r.QueuedAt))
	}
	if r.Cause != "" {
		row.Killed = 1
	}
	if r.Cause != "" || slices.Contains([]string{"failure", "timed_out"}, r.Result) {
		row.Failed = 1
	}
	day := min(usage.DayOf(r.EndedAt), today)
	row.Repository = cmp.Or(r.Repository, r.key.Repository)
	t.add(heading{day, usage.ByRepository}, row)

	row.Workflow, row.Job, row.Request, row.Mode = r.Workflow, r.Name, r.requests, r.mode
	if r.Cause == history.OutOfMemory {
		row.OutOfMemory, row.KilledAtMiB = 1, max(r.requests.MemoryMiB, r.limitMiB)
	}
	t.add(heading{day, usage.ByJob}, row)
}

func (t *totals) addSpell(s spell) {
	if s.idle+s.starting == 0 {
		return
	}
	t.add(heading{s.day, usage.ByRepository}, usage.Row{
		Key:    usage.KeyOf(s.key.PoolKey(), s.key.Size),
		Totals: usage.Totals{Idle: usage.SpellOf(s.idle, s.requests), Starting: usage.SpellOf(s.starting, s.requests)},
	})
}

func (t *totals) unsavedSheets() (sheets []sheet) {
	for to, table := range t.unsaved {
		sheets = append(sheets, sheet{to, table.Rows()})
	}
	return sheets
}
