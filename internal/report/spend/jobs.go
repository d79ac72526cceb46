package spend

import (
	"cmp"
	"slices"

	"k8s.io/utils/ptr"
)

// Savings are the jobs of a report by job that another size would make cheaper, the largest saving first.
func (r *Report) Savings() []*Item {
	saves := slices.DeleteFunc(slices.Clone(r.Items), func(i *Item) bool {
		return i.Fit == nil || i.Fit.Advice == nil || i.Fit.Advice.Size == i.Fit.Size || !i.Fit.Advice.Saves()
	})
	slices.SortStableFunc(saves, func(a, b *Item) int { return b.Fit.Advice.compare(a.Fit.Advice) })
	return saves
}

// Saves is false of advice to grow.
func (a *Advice) Saves() bool { return a.compare(&Advice{}) > 0 }

// compare goes by money, and without prices by requests.
func (a *Advice) compare(other *Advice) int {
	bulk := func(a *Advice) float64 { return a.CPUSavedSeconds + a.MemorySavedGiBSeconds/gibPerCore }
	byMoney := cmp.Compare(ptr.Deref(a.Saving, 0), ptr.Deref(other.Saving, 0))
	return cmp.Or(byMoney, cmp.Compare(bulk(a), bulk(other)))
}

// OfJob finds a job in one namespace's report by job. It is nil if no run of it has been booked.
func (r *Report) OfJob(repository, workflow, name string) *Item {
	for _, i := range r.Items {
		if i.Fit != nil && i.Repository == repository && i.Workflow == workflow && i.Job == name {
			return i
		}
	}
	return nil
}
