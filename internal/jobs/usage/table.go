package usage

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/model/poolkey"
)

// Detail names one of a day's two tables. Each has every job once. The values are stored.
type Detail string

const (
	// ByRepository has a row for each pool, size and repository.
	ByRepository Detail = "repositories"
	// ByJob also tells workflows and jobs apart, and has no idle or starting time.
	ByJob Detail = "jobs"
)

// Details lists both.
func Details() []Detail { return []Detail{ByRepository, ByJob} }

// KeptFor is the number of days before today whose tables are kept.
func (d Detail) KeptFor() Day {
	if d == ByJob {
		return 14
	}
	return 90
}

// MaxRows is the most rows with names that a day's table has, over all namespaces.
func (d Detail) MaxRows() int {
	if d == ByJob {
		return 4000
	}
	return 2000
}

// Other stands for all the names that a table has no room for. No pool or repository can be called so.
const Other = "(other)"

// Key says what a row is about. A name that is not known is empty. All are users' text.
type Key struct {
	Namespace string `json:"ns"`
	// Kind and Pool are those of a poolkey.Pool.
	Kind       string `json:"kind,omitempty"`
	Pool       string `json:"pool,omitempty"`
	Size       string `json:"size,omitempty"`
	Repository string `json:"repo,omitempty"`
	Workflow   string `json:"workflow,omitempty"`
	Job        string `json:"job,omitempty"`
}

// KeyOf is the key of a pool's runners of one size.
func KeyOf(pool poolkey.Pool, size string) Key {
	return Key{Namespace: pool.Namespace, Kind: pool.Kind, Pool: pool.Name, Size: size}
}

// PoolKey is the row's pool.
func (k Key) PoolKey() poolkey.Pool {
	return poolkey.Pool{Kind: k.Kind, Namespace: k.Namespace, Name: k.Pool}
}

func (k Key) compare(other Key) int {
	return cmp.Or(strings.Compare(k.Namespace, other.Namespace), strings.Compare(k.Kind, other.Kind),
		strings.Compare(k.Pool, other.Pool), strings.Compare(k.Size, other.Size),
		strings.Compare(k.Repository, other.Repository), strings.Compare(k.Workflow, other.Workflow),
		strings.Compare(k.Job, other.Job))
}

// Row is one entry of a table. The JSON form is stored in clusters.
type Row struct {
	Key
	Totals
}

// Table is the totals of one day.
type Table map[Key]*Totals

// Add merges rows into the table.
func (t Table) Add(rows ...Row) {
	for _, row := range rows {
		if t[row.Key] == nil {
			t[row.Key] = &Totals{}
		}
		t[row.Key].Add(row.Totals)
	}
}

// Rows are in the order of their keys, and share their histograms with the table.
func (t Table) Rows() []Row {
	rows := make([]Row, 0, len(t))
	for _, key := range slices.SortedFunc(maps.Keys(t), Key.compare) {
		rows = append(rows, Row{key, *t[key]})
	}
	return rows
}

// Fold leaves at most that many rows with the names of repositories and jobs, and half as many for pools as a whole.
// It sums the rest as Other, first under their pool, and then under their namespace. No total changes.
func (t Table) Fold(detail Detail, limit int) {
	isOfPool := func(k Key) bool { return k.Repository == Other || k == KeyOf(k.PoolKey(), k.Size) }
	withoutNames := func(k Key) Key {
		if k.Repository = Other; detail == ByJob {
			k.Workflow, k.Job = Other, Other
		}
		return k
	}
	t.fold(limit, func(k Key) bool { return !isOfPool(k) }, withoutNames)
	t.fold(limit/2, func(k Key) bool { return isOfPool(k) && k.Pool != Other }, func(k Key) Key {
		k.Kind, k.Pool = "", Other // The size stays, since it may have a price of its own.
		return k
	})
}

// fold has the namespaces take turns to keep their longest-running row, so that none can crowd another out.
func (t Table) fold(limit int, counts func(Key) bool, into func(Key) Key) {
	if len(t) <= limit {
		return
	}
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(t)), func(k Key) bool { return !counts(k) })
	if len(keys) <= limit {
		return
	}
	seconds := func(k Key) int64 { return t[k].Busy.Seconds + t[k].Idle.Seconds + t[k].Starting.Seconds }
	slices.SortFunc(keys, func(a, b Key) int {
		if order := cmp.Compare(seconds(b), seconds(a)); order != 0 {
			return order
		}
		return a.compare(b)
	})
	turn, taken := make(map[Key]int, len(keys)), map[string]int{}
	for _, key := range keys {
		turn[key] = taken[key.Namespace]
		taken[key.Namespace]++
	}
	slices.SortStableFunc(keys, func(a, b Key) int { return turn[a] - turn[b] })
	for _, key := range keys[limit:] {
		t.Add(Row{into(key), *t[key]})
		delete(t, key)
	}
}
