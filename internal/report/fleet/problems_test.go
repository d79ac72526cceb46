package fleet

import (
	"testing"

	"github.com/stretchr/testify/assert"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/report/inventory"
)

func named(name string) poolkey.Pool {
	return poolkey.Pool{Kind: v1alpha1.KindRunnerSet, Namespace: "team", Name: name}
}

func TestEachPoolShowsItsWorstProblemAndEachJobWithoutAPoolItsOwn(t *testing.T) {
	warning, broken, other := Problem{Severity: Warning, Pool: named("a")}, Problem{Severity: Broken, Pool: named("a")}, Problem{Severity: Warning, Pool: named("b")}
	noPool := Problem{Severity: HoldsJobs}
	assert.Equal(t, []Problem{broken, noPool, noPool, other}, worstOfEach([]Problem{warning, other, noPool, broken, noPool}))
}

func TestTheSameProblemInSeveralSizesIsOneOfTheirPool(t *testing.T) {
	whole := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	whole.Spec.Sizes = []string{"small", "medium", "large"}
	pools := map[poolkey.Pool]*inventory.Pool{}
	for _, size := range whole.Spec.Sizes {
		set := whole.OfSize(size)
		pools[named(set.Name)] = &inventory.Pool{Name: set.Name, Object: set}
	}
	problem := func(name, detail string) Problem { return Problem{Pool: named(name), Details: []string{detail}} }

	assert.Equal(t, []Problem{problem("ci", "no credential"), problem("ci-large", "no node")}, joinSizes([]Problem{
		problem("ci-small", "no credential"), problem("ci-large", "no node"), problem("ci-medium", "no credential"),
	}, pools))
}
