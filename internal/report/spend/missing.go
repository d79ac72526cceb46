package spend

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/paddock/paddock/internal/jobs/usage"
)

// missing says what the report lacks, so that nobody takes a gap for a zero.
func (t *tally) missing(report *Report) []string {
	sentences := []string{}
	say := func(applies bool, format string, args ...any) {
		if sentence := fmt.Sprintf(format, args...); applies && !slices.Contains(sentences, sentence) {
			sentences = append(sentences, sentence)
		}
	}
	total := report.Total
	say(report.AsOf == "", "No totals are stored yet.")
	say(t.from > t.From, "Totals by %s are kept for %d days, so the days before %s are left out.",
		t.By, t.By.detail().KeptFor(), t.from)
	isMeasuring := true
	for _, from := range t.sources {
		say(from.Damage != nil, "Some totals are left out: %v.", from.Damage)
	}
	for _, from := range t.relevantSources() {
		say(from.Unmeasured != "", "Use is not being measured, so new jobs get no peaks and no advice on sizes: %s.",
			whyUnmeasured(from.Unmeasured))
		isMeasuring = isMeasuring && from.Unmeasured == ""
	}
	say(isMeasuring && t.By == ByJob && total.MeasuredJobs < total.Jobs,
		"The use of %d of the %d runs is not known, as when one ends before its first sample.",
		total.Jobs-total.MeasuredJobs, total.Jobs)
	say(total.TimedJobs < total.Jobs,
		"The wait of %d of the %d jobs is not known. GitHub tells of it through a scale set, the receiver or a poll.",
		total.Jobs-total.TimedJobs, total.Jobs)
	unpriced := t.unpriced()
	say(total.Cost == nil && len(t.sums) > 0, "There is no cost, since the chart value prices is not set.")
	say(total.Cost != nil && len(unpriced) > 0, "The cost leaves out what the chart value prices lacks: %s.",
		strings.Join(unpriced, ", "))
	say(t.hasOther, "%s sums the names for which a day's totals had no room.", usage.Other)
	return sentences
}

func whyUnmeasured(cause usage.Unmeasured) string {
	switch cause {
	case usage.MetricsAbsent:
		return "the cluster has no metrics server, so install one"
	case usage.MetricsForbidden:
		return "the operator may not list pods.metrics.k8s.io, so apply the chart's roles"
	default:
		return "the metrics server does not answer, so try kubectl top pods"
	}
}

// unpriced lists the resources that were requested, and for which nothing was charged.
func (t *tally) unpriced() []string {
	names := sets.New[string]()
	for _, l := range t.total.lots {
		if _, isSet := ownPrice(l.from.Prices, l.size); isSet {
			continue
		}
		eachAmount(l.busy.Plus(l.idle).Plus(l.starting).Requested, func(name corev1.ResourceName, _ float64) {
			if rate, isSet := l.from.Prices.Rates[name]; !isSet || !usage.IsRate(rate) {
				names.Insert(string(name))
			}
		})
	}
	return sets.List(names)
}
