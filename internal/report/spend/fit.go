package spend

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
)

// gibPerCore weighs memory against CPU where there are no prices, as general-purpose machines have them.
const gibPerCore = 4

// withRoomToSpare adds a quarter to a peak, since samples miss spikes.
func withRoomToSpare(peak int64) int64 { return peak + peak/4 }

// fit sets a job's requests beside its use, and advises one of the allowed sizes.
func (s *sum) fit(allowed v1alpha1.Patterns) *Fit {
	fit := &Fit{
		Size: s.latest.size, CPURequest: cores(s.latest.request), MemoryRequestGiB: gibibytes(s.latest.request),
		OutOfMemoryJobs: s.OutOfMemory, Advice: s.advise(allowed),
	}
	if s.Use.Runs > 0 {
		fit.CPUMean = new(rounded(cores(s.Use.Used) / float64(max(s.Use.Seconds, 1))))
		fit.CPUPeak, fit.MemoryPeakGiB = new(cores(s.Use.Peak)), new(gibibytes(s.Use.Peak))
	}
	return fit
}

// candidate is a size that a job could move to.
type candidate struct {
	name string
	usage.Shape
	// cost is what the job's runs would have cost in it.
	cost     float64
	hasPrice bool
}

func (s *sum) advise(allowed v1alpha1.Patterns) *Advice {
	runs, candidates := max(s.Use.Runs, s.OutOfMemory), s.candidates(allowed)
	if runs == 0 || len(candidates) == 0 {
		return nil
	}
	need := s.need(candidates)
	candidates = slices.DeleteFunc(candidates, func(c candidate) bool {
		return c.Room.MilliCPU < need.MilliCPU || c.Room.MemoryMiB < need.MemoryMiB
	})
	if len(candidates) == 0 {
		return nil
	}
	best := smallest(candidates, s.latest.size)
	advice, request := &Advice{Size: best.name, Runs: runs}, s.latest.request
	if s.latest.size != "" { // What it requests beyond its size, as for services, would move with it.
		request = s.shapeIn(s.latest.from.Prices.Sizes[s.latest.size]).Request
	}
	present, advised := usage.SpellOf(s.Busy.Seconds, request), usage.SpellOf(s.Busy.Seconds, best.Request)
	advice.CPUSavedSeconds = rounded(cores(present.Requested) - cores(advised.Requested))
	advice.MemorySavedGiBSeconds = rounded(gibibytes(present.Requested) - gibibytes(advised.Requested))
	if cost, hasPrice := costOf(s.latest.from.Prices, s.latest.size, present); hasPrice && best.hasPrice {
		advice.Saving = new(rounded(cost - best.cost))
	}
	return advice
}

func (s *sum) shapeIn(size usage.Size) usage.Shape {
	return size.Shapes[cmp.Or(s.latest.mode, v1alpha1.ModeDockerSidecar)]
}

// candidates are the sizes with the nodes and the devices that the job has now. It may not run on any others.
func (s *sum) candidates(allowed v1alpha1.Patterns) (found []candidate) {
	prices := s.latest.from.Prices
	present, isKnown := prices.Sizes[s.latest.size]
	if !isKnown && s.latest.size != "" {
		return nil
	}
	for name, size := range prices.Sizes {
		c := candidate{name: name, Shape: s.shapeIn(size)}
		isAlike := size.Nodes == present.Nodes && maps.Equal(c.Request.Devices, s.latest.request.Devices)
		if isAlike && allowed.Allow(name) {
			c.cost, c.hasPrice = costOf(prices, name, usage.SpellOf(s.Busy.Seconds, c.Request))
			found = append(found, c)
		}
	}
	return found
}

// need is the room that the job's runs call for.
func (s *sum) need(candidates []candidate) usage.Resources {
	need := usage.Resources{
		MilliCPU: withRoomToSpare(s.Use.Peak.MilliCPU), MemoryMiB: withRoomToSpare(s.Use.Peak.MemoryMiB),
	}
	// A job takes all the cores that it is given, and only slows down for want of more. So none grows for their sake.
	mostCPU := s.shapeIn(s.latest.from.Prices.Sizes[s.latest.size]).Room.MilliCPU
	if s.latest.size == "" {
		for _, c := range candidates {
			mostCPU = max(mostCPU, c.Room.MilliCPU)
		}
	}
	if s.Use.Runs == 0 {
		need.MilliCPU = s.latest.request.MilliCPU
	}
	need.MilliCPU = min(need.MilliCPU, mostCPU)

	// The spike that killed a run was probably never sampled.
	for _, l := range s.lots {
		if l.wasOutOfMemory {
			tooLittle := max(s.KilledAtMiB, s.shapeIn(l.from.Prices.Sizes[l.size]).Room.MemoryMiB)
			need.MemoryMiB = max(need.MemoryMiB, tooLittle+1)
		}
	}
	return need
}

// smallest is the cheapest if all have a price, and otherwise goes by requests. Among equals, the present size stays.
func smallest(candidates []candidate, present string) candidate {
	bulk := func(c candidate) float64 { return cores(c.Request) + gibibytes(c.Request)/gibPerCore }
	isPriced := !slices.ContainsFunc(candidates, func(c candidate) bool { return !c.hasPrice })
	return slices.MinFunc(candidates, func(a, b candidate) int {
		switch {
		case isPriced && a.cost != b.cost:
			return cmp.Compare(a.cost, b.cost)
		case bulk(a) != bulk(b):
			return cmp.Compare(bulk(a), bulk(b))
		case a.name == present:
			return -1
		case b.name == present:
			return 1
		default:
			return strings.Compare(a.name, b.name)
		}
	})
}
