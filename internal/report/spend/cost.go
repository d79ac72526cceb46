package spend

import (
	"math"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/jobs/usage"
)

const (
	secondsInHour = 3600
	milliInCore   = 1000
	mibInGiB      = 1024
)

// rounded drops the digits that only binary fractions have put there.
func rounded(value float64) float64 { return math.Round(value*1e6) / 1e6 }

func cores(r usage.Resources) float64 { return float64(r.MilliCPU) / milliInCore }

func gibibytes(r usage.Resources) float64 { return rounded(float64(r.MemoryMiB) / mibInGiB) }

// eachAmount visits each resource that was requested, in the unit of its rate.
func eachAmount(r usage.Resources, visit func(name corev1.ResourceName, amount float64)) {
	if r.MilliCPU != 0 {
		visit(corev1.ResourceCPU, cores(r))
	}
	if r.MemoryMiB != 0 {
		visit(corev1.ResourceMemory, float64(r.MemoryMiB)/mibInGiB)
	}
	for name, count := range r.Devices {
		visit(corev1.ResourceName(name), float64(count))
	}
}

// ownPrice is that of an hour of the size, if it has one. A team's copy can hold any number.
func ownPrice(prices usage.Prices, size string) (float64, bool) {
	if price := prices.Sizes[size].Price; price != nil && usage.IsRate(*price) {
		return *price, true
	}
	return 0, false
}

// costOf is what a spell of runners of that size costs. It is known if the size has a price or there are rates,
// and leaves out each resource that has none.
func costOf(prices usage.Prices, size string, spell usage.Spell) (cost float64, isKnown bool) {
	if price, isSet := ownPrice(prices, size); isSet {
		return price * float64(spell.Seconds) / secondsInHour, true
	}
	eachAmount(spell.Requested, func(name corev1.ResourceName, amount float64) {
		if rate := prices.Rates[name]; usage.IsRate(rate) {
			cost += rate * amount / secondsInHour
		}
	})
	return cost, len(prices.Rates) > 0
}

// costsOf gives the cost of all states, and the parts for two of them. They are nil if no lot has a price.
func costsOf(lots []lot) (all, idle, starting *float64) {
	var ofBusy, ofIdle, ofStarting float64
	isKnown := false
	for _, l := range lots {
		add := func(to *float64, spell usage.Spell) {
			cost, hasPrice := costOf(l.from.Prices, l.size, spell)
			*to, isKnown = *to+cost, isKnown || hasPrice
		}
		add(&ofBusy, l.busy)
		add(&ofIdle, l.idle)
		add(&ofStarting, l.starting)
	}
	if !isKnown {
		return nil, nil, nil
	}
	return new(rounded(ofBusy + ofIdle + ofStarting)), new(rounded(ofIdle)), new(rounded(ofStarting))
}
