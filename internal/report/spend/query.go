package spend

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/jobs/usage"
)

// Grouping says what a report has one item for.
type Grouping string

// The groupings. Idle and starting runners belong to no job, so only the first three have them.
const (
	ByPool       Grouping = "pool"
	ByNamespace  Grouping = "namespace"
	ByDay        Grouping = "day"
	ByRepository Grouping = "repository"
	ByWorkflow   Grouping = "workflow"
	ByJob        Grouping = "job"
)

// Groupings lists them all, the default first.
func Groupings() []Grouping {
	return []Grouping{ByPool, ByNamespace, ByDay, ByRepository, ByWorkflow, ByJob}
}

// HasIdleTime reports whether its items include runners that have no job.
func (g Grouping) HasIdleTime() bool { return g == ByPool || g == ByNamespace || g == ByDay }

func (g Grouping) detail() usage.Detail {
	if g == ByWorkflow || g == ByJob {
		return usage.ByJob
	}
	return usage.ByRepository
}

// subjectOf keeps the names that tell the grouping's items apart. A job stays one item when it moves to another pool.
func (g Grouping) subjectOf(date string, key usage.Key) Subject {
	switch g {
	case ByNamespace:
		return Subject{Namespace: key.Namespace}
	case ByDay:
		return Subject{Day: date}
	case ByRepository:
		return Subject{Repository: key.Repository}
	case ByWorkflow:
		return Subject{Repository: key.Repository, Workflow: key.Workflow}
	case ByJob:
		return Subject{Namespace: key.Namespace, Repository: key.Repository, Workflow: key.Workflow, Job: key.Job}
	default:
		return Subject{Namespace: key.Namespace, Kind: key.Kind, Pool: key.Pool}
	}
}

// DefaultObjective is the wait within which a job should start, unless a user says otherwise.
const DefaultObjective = 30 * time.Second

// Query is what to report.
type Query struct {
	// Namespace is empty for all.
	Namespace string
	// Home is the operator's namespace. Without it, Read looks for that.
	Home string
	// From and To are the first day and the last.
	From, To, Today usage.Day
	By              Grouping
	// Objective is the wait within which a job should start.
	Objective time.Duration
}

// earliest is the first day whose totals are still kept.
func (q Query) earliest() usage.Day { return q.Today - q.By.detail().KeptFor() }

// Check refuses a query that no totals can answer.
func (q Query) Check() error {
	switch {
	case q.From > q.Today:
		return fmt.Errorf("the first day, %s, has not come yet; today is %s in UTC", q.From, q.Today)
	case q.From > q.To:
		return fmt.Errorf("the first day, %s, is after the last, %s", q.From, q.To)
	case q.To < q.earliest():
		return fmt.Errorf("totals by %s are kept for %d days; ask for %s or later",
			q.By, q.By.detail().KeptFor(), q.earliest())
	}
	for step := range usage.WaitOf(q.Objective) {
		if near := time.Duration(step) * time.Second; near != q.Objective {
			return fmt.Errorf("waits are kept in steps, and an objective of %s falls between two; use %s",
				q.Objective, near)
		}
	}
	return nil
}
