package usage

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/base/state"
)

// Query selects stored rows.
type Query struct {
	// Home is the operator's namespace, whose pages no team can edit. Without it, the copy in Namespace is read.
	Home string
	// Namespace is the team's. It is empty for all, which only Home has.
	Namespace string
	// From and To are the first day and the last.
	From, To Day
	Detail   Detail
}

// Homes lists the namespaces that have an operator's pages. A team can make a ConfigMap that looks like one, so
// whoever finds several must learn elsewhere which to believe.
func Homes(ctx context.Context, live client.Reader) ([]string, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("ConfigMapList"))
	err := live.List(ctx, &list, KindOpen.Labels(""))
	homes := sets.New[string]()
	for i := range list.Items {
		homes.Insert(list.Items[i].Namespace)
	}
	return sets.List(homes), err
}

// Result is what Read has found beside the rows.
type Result struct {
	// About is that of the newest page, whatever the query's days. It is zero if there is none.
	About
	// Damage tells of the tables that could not be read, and were left out.
	Damage error
}

// Read visits the rows that a query selects, oldest day first. It holds only a few pages at a time, and decodes
// no table that is not asked for. live must not be a cache.
func Read(ctx context.Context, live client.Reader, q Query, visit func(Day, Row)) (Result, error) {
	r := &reading{Query: q, visit: visit}
	if q.Home == "" {
		if q.Namespace == "" {
			return Result{}, errors.New("only the operator's namespace has the usage of all teams")
		}
		err := EachPage(ctx, live, q.Namespace, KindCopy, r.take)
		r.deliver(0)
		return r.Result, err
	}
	// A day is written to its own page before it leaves the open one, so none is missed in this order.
	open, err := KindOpen.List(ctx, live, client.InNamespace(q.Home))
	if err != nil {
		return Result{}, err
	}
	superseded := sets.New[string]()
	for i := range open {
		for _, day := range DaysIn(&open[i], ByRepository) {
			superseded.Insert(open[i].Name + "-" + day.String())
		}
	}
	err = EachPage(ctx, live, q.Home, KindClosed, func(page *corev1.ConfigMap) {
		if !superseded.Has(page.Name) {
			r.take(page)
		}
	})
	for i := range open {
		r.take(&open[i])
	}
	r.deliver(0)
	return r.Result, err
}

// readAhead is how many tables are decoded while an earlier one is visited. Decoding takes most of the time.
const readAhead = 3

type reading struct {
	Query
	Result
	visit func(Day, Row)
	// pending are the tables that are being decoded, oldest first.
	pending []chan decoded
	taken   intake
}

type decoded struct {
	day  Day
	rows []Row
	err  error
}

func (r *reading) take(page *corev1.ConfigMap) {
	if about, _ := Abouts.Read(page); !about.At.Before(r.At) {
		r.About = about
	}
	for _, day := range slices.Sorted(slices.Values(DaysIn(page, r.Detail))) {
		if day < r.From || day > r.To || r.taken.isTooLarge() {
			continue
		}
		done := make(chan decoded, 1)
		go func() {
			rows, err := RowsIn(page, day, r.Detail)
			done <- decoded{day, rows, err}
		}()
		r.pending = append(r.pending, done)
		r.deliver(readAhead)
	}
}

// deliver visits the oldest pending tables, until that many are left.
func (r *reading) deliver(leave int) {
	for ; len(r.pending) > leave; r.pending = r.pending[1:] {
		table := <-r.pending[0]
		if !r.admits(table) {
			continue
		}
		for _, row := range table.rows {
			if r.Namespace == "" || row.Namespace == r.Namespace {
				r.visit(table.day, row)
			}
		}
	}
}

// admits notes why a table is left out.
func (r *reading) admits(table decoded) bool {
	if r.taken.isTooLarge() {
		return false
	}
	if r.Home == "" {
		r.taken.add(table.rows)
	}
	if r.taken.isTooLarge() {
		table.err = fmt.Errorf("the copy in namespace %s %w, from %s on", r.Namespace, errTooLarge, table.day)
	}
	r.Damage = errors.Join(r.Damage, table.err)
	return table.err == nil
}

// EachPage visits pages in the order of their names, and so of their days.
func EachPage(
	ctx context.Context, live client.Reader, namespace string, kind state.Kind, visit func(*corev1.ConfigMap),
) error {
	for next := ""; ; {
		var list corev1.ConfigMapList
		err := live.List(ctx, &list, client.InNamespace(namespace), kind.Labels(""), client.Limit(20),
			client.Continue(next))
		for i := range list.Items {
			visit(&list.Items[i])
		}
		if next = list.Continue; err != nil || next == "" {
			return err
		}
	}
}
