package spend

import (
	"cmp"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/usage"
	"github.com/paddock/paddock/internal/model/sizes"
)

func limits(cpu, memory string) corev1.ResourceRequirements {
	return corev1.ResourceRequirements{Limits: corev1.ResourceList{"cpu": resource.MustParse(cpu), "memory": resource.MustParse(memory)}}
}

// At the tests' rates, an hour of small costs 0.5, of medium 1 and of large 2.
func pricesWith(rates usage.Rates, more map[string]*sizes.Size) usage.Prices {
	gpu := limits("1", "4Gi")
	gpu.Limits["nvidia.com/gpu"] = resource.MustParse("1")
	return usage.NewPrices(rates, sizes.BuiltIn().With(map[string]*sizes.Size{
		"arm": {Runner: limits("500m", "2Gi"), NodeSelector: map[string]string{"kubernetes.io/arch": "arm64"}}, "gpu": {Runner: gpu},
	}).With(more))
}

// run is an hour in a size, with those peaks. Without any it was not measured.
type run struct {
	size          string
	milliCPU, miB int64
	isKilled      bool
}

func (r run) row(prices usage.Prices, mode v1alpha1.Mode) usage.Row {
	request := usage.Resources{MilliCPU: 8000, MemoryMiB: 64 << 10}
	if size, isKnown := prices.Sizes[r.size]; isKnown {
		request = size.Shapes[mode].Request
	}
	row := anHour("web", "ci-"+r.size, r.size, "build", request)
	if row.Mode = mode; r.miB > 0 {
		peak := usage.Resources{MilliCPU: r.milliCPU, MemoryMiB: r.miB}
		row.Use = usage.Use{Runs: 1, Seconds: hour, Used: peak.Times(hour / 2), Peak: peak}
	}
	if r.isKilled {
		row.OutOfMemory, row.KilledAtMiB = 1, request.MemoryMiB
	}
	return row
}

func TestAJobIsAdvisedTheSmallestSizeThatHoldsIt(t *testing.T) {
	burstable := limits("1", "6Gi")
	burstable.Requests = limits("1", "1Gi").Limits
	for about, c := range map[string]struct {
		runs    []run
		sizes   map[string]*sizes.Size
		allowed string
		mode    v1alpha1.Mode
		want    string
	}{
		"asks for 64 GiB and uses 3":   {runs: []run{{"", 700, 3072, false}}, want: "small saves 5.1 after 1"},
		"goes by its highest run":      {runs: []run{{"large", 500, 1000, false}, {"large", 500, 5000, false}}, want: "medium saves 2 after 2"},
		"keeps room to spare":          {runs: []run{{"large", 500, 3500, false}}, want: "medium saves 1 after 1"},
		"keeps the cores that it uses": {runs: []run{{"large", 1700, 1000, false}}, want: "large saves 0 after 1"},
		"does not grow for cores":      {runs: []run{{"small", 1000, 1000, false}}, want: "small saves 0 after 1"},
		"grows when memory is tight":   {runs: []run{{"small", 100, 4000, false}}, want: "medium saves -0.5 after 1"},
		"grows after a kill":           {runs: []run{{"small", 100, 1000, true}}, want: "medium saves -0.5 after 1"},
		"even if it was not measured":  {runs: []run{{"medium", 0, 0, true}}, want: "large saves -1 after 1"},
		"and is not sent back":         {runs: []run{{"small", 100, 1000, true}, {"medium", 100, 1000, false}}, want: "medium saves 0 after 2"},
		"was killed at its limit":      {runs: []run{{"burst", 100, 1000, true}}, sizes: map[string]*sizes.Size{"burst": {Runner: burstable}}, want: "medium saves -0.65 after 1"},
		"outgrows every size":          {runs: []run{{"large", 100, 1000, true}}},
		"was never measured":           {runs: []run{{"large", 0, 0, false}}},
		"had a size that is gone":      {runs: []run{{"former", 100, 100, false}}},
		"keeps its architecture":       {runs: []run{{"arm", 100, 1900, false}}},
		"is not sent to another":       {runs: []run{{"small", 100, 100, false}}, want: "small saves 0 after 1"},
		"keeps its device":             {runs: []run{{"gpu", 100, 100, false}}, want: "gpu saves 0 after 1"},
		"keeps to the allowed sizes":   {runs: []run{{"large", 100, 100, false}}, allowed: "medium, large", want: "medium saves 1 after 1"},
		"goes by a size's own price":   {runs: []run{{"large", 100, 100, false}}, sizes: map[string]*sizes.Size{"medium": {Price: new(0.25)}}, want: "medium saves 1.75 after 1"},
		"has its job pod's room": {
			runs: []run{{"large", 100, 5000, false}}, sizes: map[string]*sizes.Size{"small": {Job: limits("1", "7Gi")}}, mode: v1alpha1.ModeKubernetes,
			want: "small saves 1.35 after 1",
		},
	} {
		prices, all := pricesWith(rates, c.sizes), days{}
		for i, r := range c.runs {
			all[today-5+usage.Day(i)] = []usage.Row{r.row(prices, cmp.Or(c.mode, v1alpha1.ModeNoDocker))}
		}
		namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "web"}}
		if c.allowed != "" {
			namespace.Annotations = map[string]string{v1alpha1.AnnotationAllowedSizes: c.allowed}
		}
		report := read(t, ask(ByJob), namespace, stored(usage.About{Prices: prices}, all))
		require.Len(t, report.Items, 1, about)
		got := ""
		if advice := report.Items[0].Fit.Advice; advice != nil {
			got = fmt.Sprint(advice.Size, " saves ", *advice.Saving, " after ", advice.Runs)
		}
		assert.Equal(t, c.want, got, about)
	}
}

func TestWithoutPricesTheSavingIsInHours(t *testing.T) {
	prices := pricesWith(nil, nil)
	report := read(t, ask(ByJob), stored(usage.About{Prices: prices}, days{today: {run{"large", 600, 2048, false}.row(prices, v1alpha1.ModeNoDocker)}}))
	assert.Equal(t, &Fit{
		Size: "large", CPURequest: 4, MemoryRequestGiB: 16, CPUMean: new(0.3), CPUPeak: new(0.6), MemoryPeakGiB: new(2.0),
		Advice: &Advice{Size: "small", Runs: 1, CPUSavedSeconds: 3 * hour, MemorySavedGiBSeconds: 12 * hour},
	}, report.Items[0].Fit)
}
