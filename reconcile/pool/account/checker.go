// Package account provides and checks the service account that the container hooks need in kubernetes mode.
package account

import (
	"context"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/condition"
	"github.com/paddock/paddock/internal/pods/hooks"
	"github.com/paddock/paddock/reconcile/pool/decide"
)

// +kubebuilder:rbac:groups=authorization.k8s.io,resources=localsubjectaccessreviews,verbs=create

// Checker remembers which accounts may do what the hooks need: a yes for a minute, and a no for seconds.
type Checker struct {
	writer       client.Writer
	providesOurs bool
	results      *cache.Expiring
}

// NewChecker returns a Checker. providesOurs says whether Paddock may provide the account.
func NewChecker(writer client.Writer, providesOurs bool) *Checker {
	return &Checker{writer: writer, providesOurs: providesOurs, results: cache.NewExpiring()}
}

// Check returns what is wrong with the account, if anything. A runner without these verbs would fail every job.
func (c *Checker) Check(ctx context.Context, need hooks.Need) (condition.State, error) {
	if entry, ok := c.results.Get(need); ok {
		problem, _ := entry.(condition.State)
		return problem, nil
	}
	missing, err := hooks.MissingVerbs(ctx, c.writer, need)
	if err != nil {
		return condition.State{}, err
	}
	if len(missing) == 0 {
		c.results.Set(need, condition.State{}, time.Minute)
		return condition.State{}, nil
	}
	problem := condition.New(v1alpha1.ReasonServiceAccountIncomplete,
		"service account %s lacks what the container hooks need; bind it to a Role with %s", need.Name,
		strings.Join(missing, "; "))
	if need.Name == v1alpha1.ProvidedServiceAccount {
		problem = condition.New(v1alpha1.ReasonStarting,
			"waiting for the service account, Role and RoleBinding named %s; "+
				"if someone else's have that name, set serviceAccountName to an account of your own", need.Name)
		if !c.providesOurs {
			problem = condition.State{
				Reason: v1alpha1.ReasonServiceAccountIncomplete, Message: v1alpha1.NoServiceAccount,
			}
		}
	}
	c.results.Set(need, problem, decide.RecheckAfter)
	return problem, nil
}
