// Package usage is what runners and their jobs have used, as totals by day: the values, how they are stored, and how
// they are read back. Package meter books them.
package usage

import (
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

// MiB is the unit of memory.
const MiB = 1 << 20

// Resources is an amount of each resource, or that amount multiplied by seconds.
type Resources struct {
	MilliCPU  int64 `json:"cpu,omitempty"`
	MemoryMiB int64 `json:"mem,omitempty"`
	// Devices has the extended resources, such as nvidia.com/gpu. The map is shared, and so never changed.
	Devices map[string]int64 `json:"dev,omitempty"`
}

// ResourcesOf takes from a pod's requests or its use those that have a price.
func ResourcesOf(list corev1.ResourceList) Resources {
	r := Resources{MilliCPU: list.Cpu().MilliValue(), MemoryMiB: (list.Memory().Value() + MiB/2) / MiB}
	for name, amount := range list {
		if strings.Contains(string(name), "/") && amount.Sign() > 0 {
			r = r.Plus(Resources{Devices: map[string]int64{string(name): amount.Value()}})
		}
	}
	return r
}

// Plus is the sum.
func (r Resources) Plus(other Resources) Resources {
	sum := Resources{r.MilliCPU + other.MilliCPU, r.MemoryMiB + other.MemoryMiB, r.Devices}
	if len(other.Devices) > 0 {
		sum.Devices = maps.Clone(other.Devices)
		for name, count := range r.Devices {
			sum.Devices[name] += count
		}
	}
	return sum
}

// Times is what holding the resources for that long comes to.
func (r Resources) Times(seconds int64) Resources {
	product := Resources{r.MilliCPU * seconds, r.MemoryMiB * seconds, maps.Clone(r.Devices)}
	for name := range product.Devices {
		product.Devices[name] *= seconds
	}
	return product
}

// Spell is time that pods have spent in one state.
type Spell struct {
	Seconds int64 `json:"s,omitempty"`
	// Requested is in resource-seconds.
	Requested Resources `json:"req,omitzero"`
}

// SpellOf is that of one pod with those requests.
func SpellOf(seconds int64, requests Resources) Spell {
	if seconds <= 0 {
		return Spell{}
	}
	return Spell{seconds, requests.Times(seconds)}
}

// Plus is the sum.
func (s Spell) Plus(other Spell) Spell {
	return Spell{s.Seconds + other.Seconds, s.Requested.Plus(other.Requested)}
}

// Use is what was measured of jobs. One that was never sampled adds nothing to it, and so does not count as zero.
type Use struct {
	// Runs counts the jobs that were sampled, and Seconds is how long those ran.
	Runs    int64 `json:"runs,omitempty"`
	Seconds int64 `json:"s,omitempty"`
	// Used is in resource-seconds, and Peak is the highest sample of CPU and of the working set.
	Used Resources `json:"used,omitzero"`
	Peak Resources `json:"peak,omitzero"`
}

// Plus is the use of both.
func (u Use) Plus(other Use) Use {
	return Use{u.Runs + other.Runs, u.Seconds + other.Seconds, u.Used.Plus(other.Used), Resources{
		MilliCPU: max(u.Peak.MilliCPU, other.Peak.MilliCPU), MemoryMiB: max(u.Peak.MemoryMiB, other.Peak.MemoryMiB),
	}}
}

// Totals are sums over jobs and runners. The zero value is none. The JSON form is stored in clusters.
type Totals struct {
	// Jobs counts those that have ended on a runner. Failed and Killed are among them.
	Jobs   int64 `json:"jobs,omitempty"`
	Failed int64 `json:"failed,omitempty"`
	Killed int64 `json:"killed,omitempty"`
	Busy   Spell `json:"busy,omitzero"`
	// Waits lacks the jobs of whose queueing GitHub has not told.
	Waits Waits `json:"waits,omitempty"`

	// Idle and Starting belong to no job, and so are only in a row of ByRepository that has no repository.
	// Starting is all the time in which a pod holds its node and can take no job, including that after its only one.
	Idle     Spell `json:"idle,omitzero"`
	Starting Spell `json:"starting,omitzero"`

	Use Use `json:"use,omitzero"`
	// The rest is only in ByJob. Request and Mode are those of the latest run.
	Request Resources     `json:"request,omitzero"`
	Mode    v1alpha1.Mode `json:"mode,omitempty"`
	// OutOfMemory counts the runs that were killed for memory, and KilledAtMiB is their highest request or limit.
	OutOfMemory int64 `json:"oom,omitempty"`
	KilledAtMiB int64 `json:"oomAt,omitempty"`
}

// Add merges later totals into these, which afterwards share nothing with them that either may change.
func (t *Totals) Add(later Totals) {
	t.Jobs, t.Failed, t.Killed = t.Jobs+later.Jobs, t.Failed+later.Failed, t.Killed+later.Killed
	t.Busy, t.Idle, t.Starting = t.Busy.Plus(later.Busy), t.Idle.Plus(later.Idle), t.Starting.Plus(later.Starting)
	t.Waits.Add(later.Waits)
	t.Use = t.Use.Plus(later.Use)
	if later.Jobs > 0 {
		t.Request, t.Mode = later.Request, later.Mode
	}
	t.OutOfMemory, t.KilledAtMiB = t.OutOfMemory+later.OutOfMemory, max(t.KilledAtMiB, later.KilledAtMiB)
}
