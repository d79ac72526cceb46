package usage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/hash"
	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/sizes"
)

// Prices are an installation's rates and sizes. They are stored beside the totals, since a team can read nothing else
// that has them. No money is stored, so a change of prices also applies to the days before it.
type Prices struct {
	Rates Rates           `json:"rates,omitempty"`
	Sizes map[string]Size `json:"sizes,omitempty"`
}

// Rates are what an hour costs of a core of cpu, a GiB of memory, or one of a device such as nvidia.com/gpu.
type Rates map[corev1.ResourceName]float64

// Size is what a report needs to know of one.
type Size struct {
	// Price is that of an hour of one runner, in place of the rates.
	Price *float64 `json:"price,omitempty"`
	// Nodes is equal among sizes that go to the same nodes and runtime. It is empty for a size that asks for none.
	Nodes  string                  `json:"nodes,omitempty"`
	Shapes map[v1alpha1.Mode]Shape `json:"shapes"`
}

// Shape is a size in one mode.
type Shape struct {
	// Request is all that a busy runner holds, and Room is what its job's steps can use.
	Request Resources `json:"request"`
	Room    Resources `json:"room"`
}

// maxRate is beyond any currency's, and keeps every sum finite.
const maxRate = 1e12

// IsRate reports whether a number can be the price of an hour.
func IsRate(rate float64) bool { return rate >= 0 && rate <= maxRate }

// ParseRates reads the value of --prices.
func ParseRates(written map[string]string) (Rates, error) {
	rates := Rates{}
	for _, name := range slices.Sorted(maps.Keys(written)) {
		resource := corev1.ResourceName(name)
		isDevice := strings.Contains(name, "/") && len(validation.IsQualifiedName(name)) == 0
		if resource != corev1.ResourceCPU && resource != corev1.ResourceMemory && !isDevice {
			return nil, fmt.Errorf("%q can have no price; write cpu, memory, or a device such as nvidia.com/gpu", name)
		}
		rate, err := strconv.ParseFloat(written[name], 64)
		if err != nil || !IsRate(rate) {
			return nil, fmt.Errorf("%s is %q; write the price of an hour as a number such as 0.04, without a currency",
				name, written[name])
		}
		rates[resource] = rate
	}
	return rates, nil
}

// NewPrices joins the rates and the sizes.
func NewPrices(rates Rates, catalog sizes.Catalog) Prices {
	prices := Prices{Rates: rates, Sizes: map[string]Size{}}
	for name, defined := range catalog {
		size := Size{Price: defined.Price, Shapes: map[v1alpha1.Mode]Shape{}}
		if len(defined.NodeSelector)+len(defined.Tolerations)+len(defined.RuntimeClassName) > 0 {
			size.Nodes = hash.Strings(8, state.Encode(sizes.Size{
				NodeSelector: defined.NodeSelector, Tolerations: defined.Tolerations,
				RuntimeClassName: defined.RuntimeClassName,
			}))
		}
		for _, mode := range []v1alpha1.Mode{
			v1alpha1.ModeDockerSidecar, v1alpha1.ModeDockerInRunner, v1alpha1.ModeNoDocker, v1alpha1.ModeKubernetes,
		} {
			size.Shapes[mode] = Shape{ResourcesOf(defined.Requests(mode)), ResourcesOf(defined.Room(mode))}
		}
		prices.Sizes[name] = size
	}
	return prices
}
