package meter

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;list;create;update;delete

// longestUncopied is how far a team's copy may fall behind, whatever the budget says.
const longestUncopied = 24 * time.Hour

// uncopied is what a team's copy lacks. The JSON form is stored in clusters.
type uncopied struct {
	From    usage.Day `json:"from"`
	Since   time.Time `json:"since"`
	HasJobs bool      `json:"jobs,omitempty"`
}

// copies decides whose copy is written next.
type copies struct {
	budget
	waiting map[string]uncopied
}

func (c *copies) earn() { c.jobs = min(c.jobs+1, reserveSize*jobsPerWrite) }

func (c *copies) note(news tables, now time.Time) {
	if c.waiting == nil {
		c.waiting = map[string]uncopied{}
	}
	for of, table := range news {
		for key, totals := range table {
			u, isWaiting := c.waiting[key.Namespace]
			if !isWaiting {
				u = uncopied{From: of.Day, Since: now}
			}
			u.From, u.HasJobs = min(u.From, of.Day), u.HasJobs || totals.Jobs > 0
			c.waiting[key.Namespace] = u
		}
	}
}

// renew has these teams' copies written again, as for new prices.
func (c *copies) renew(namespaces []string, now time.Time) {
	news := tables{}
	for _, namespace := range namespaces {
		news.add(heading{Day: usage.DayOf(now)}, usage.Row{Key: usage.Key{Namespace: namespace}})
	}
	c.note(news, now)
}

// next pays for a write, and names the team that has waited longest, of those that have had jobs if there are any.
func (c *copies) next(now time.Time) (namespace string, isDue bool) {
	isOverdue := func(u uncopied) bool { return now.Sub(u.Since) > longestUncopied }
	isPressing := func(u uncopied) bool { return u.HasJobs || isOverdue(u) }
	var first uncopied
	for name, u := range c.waiting {
		if namespace == "" || isPressing(u) && !isPressing(first) ||
			isPressing(u) == isPressing(first) && u.Since.Before(first.Since) {
			namespace, first = name, u
		}
	}
	switch {
	case namespace == "":
		return "", false
	case c.isEarned():
		c.jobs -= jobsPerWrite
		return namespace, true
	default:
		return namespace, (isPressing(first) || c.isAmple(now)) && c.reserve.AllowN(now, 1) || isOverdue(first)
	}
}

// copyForTeams writes a few copies. One that fails goes to the back of the line, and so holds up no other.
func (m *Meter) copyForTeams(ctx context.Context, now time.Time) error {
	const inOneStep = 4
	for range inOneStep {
		namespace, isDue := m.copies.next(now)
		if !isDue {
			break
		}
		from := m.copies.waiting[namespace].From
		delete(m.copies.waiting, namespace)
		err := m.copyFor(ctx, namespace, max(from, usage.DayOf(now)-usage.ByRepository.KeptFor()), now)
		isGone := apierrors.IsNotFound(err) || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
		if err != nil && !isGone {
			m.copies.waiting[namespace] = uncopied{From: from, Since: now}
			return fmt.Errorf("copy the usage of namespace %s: %w", namespace, err)
		}
	}
	return nil
}

// copyFor overwrites the days from one on. It takes nothing from the copy, which the team may have changed.
func (m *Meter) copyFor(ctx context.Context, namespace string, from usage.Day, now time.Time) error {
	for today := usage.DayOf(now); from <= today; from = from.Monday() + 7 {
		page := usage.CopyPage(namespace, m.Installation.Mark, from)
		if err := state.Load(ctx, m.Live, page); err != nil {
			return err
		}
		if !usage.KindCopy.Is(page) {
			return fmt.Errorf("ConfigMap %s is not Paddock's; rename it", page.Name)
		}
		for day := from; day <= min(today, from.Monday()+6); day++ {
			if err := m.copyDay(ctx, day, page); err != nil {
				return err
			}
		}
		if usage.Abouts.Set(page, m.about(now)); len(page.BinaryData) > 0 {
			if err := state.Save(ctx, m.Live, page); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *Meter) copyDay(ctx context.Context, day usage.Day, to *corev1.ConfigMap) error {
	closed := usage.ClosedPage(m.Namespace, m.Installation.Mark, day)
	if day < m.totals.firstOpen {
		if err := state.Load(ctx, m.Live, closed); err != nil {
			return err
		}
	}
	for _, detail := range usage.Details() {
		own := usage.Table{}
		rows, _ := usage.RowsIn(closed, day, detail) // Whoever reads the damaged page is told.
		for _, row := range rows {
			if row.Namespace == to.Namespace {
				own.Add(row)
			}
		}
		for key, totals := range m.totals.all[heading{day, detail}] {
			if key.Namespace == to.Namespace {
				own.Add(usage.Row{Key: key, Totals: *totals})
			}
		}
		if len(own) > 0 {
			usage.Put(to, day, detail, own, usage.MaxCopyBytes)
		}
	}
	return nil
}
