package doctor

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/pods/namespaces"
)

// roster is the namespaces that are compared with each other. What that needs of each is worked out once.
type roster struct {
	teams     []team
	neighbors policy.Neighbors
}

type team struct {
	*examination
	rules v1alpha1.Policy
	grant policy.Grant
	// restrictedAt is no earlier than the last time at which the namespace could have got a token.
	restrictedAt time.Time
}

func newRoster(ctx context.Context, examinations []*examination) *roster {
	r, scopes, hosts := &roster{}, []v1alpha1.AllowedScopes{}, map[string]map[string]string{}
	for _, e := range examinations {
		rules, home := e.policy(), e.installation.Namespace()
		grant := policy.GrantOf(policy.Namespace{
			Policy: rules, OptedIn: e.isOptedIn() && rules.Invalid == "",
			Terminating: e.namespace.DeletionTimestamp != nil,
		})
		if grant.Credential != "" && hosts[home] == nil {
			hosts[home] = e.hostsOfCredentials(ctx)
		}
		if host, isKnown := hosts[home][grant.Credential]; isKnown {
			grant.Host = host
		}
		r.teams, scopes = append(r.teams, team{e, rules, grant, restrictedAt(e.namespace)}),
			append(scopes, rules.AllowedScopes)
	}
	r.neighbors = policy.NewNeighbors(scopes)
	return r
}

// hostsOfCredentials gives the GitHub of each credential that the operator has recorded. Any other may be for any.
func (e *examination) hostsOfCredentials(ctx context.Context) map[string]string {
	ledgers, _ := namespaces.Grants.List(ctx, e.cluster, client.InNamespace(e.installation.Namespace()))
	hosts := map[string]string{}
	for i := range ledgers {
		precedence, _ := namespaces.Grants.Read(&ledgers[i])
		for _, tenure := range precedence {
			hosts[tenure.Present().Credential] = tenure.Present().Host
		}
	}
	return hosts
}

// restrictedAt relies on the API server, which records when each writer last changed its fields.
func restrictedAt(namespace *corev1.Namespace) (at time.Time) {
	for _, entry := range namespace.ManagedFields {
		if entry.FieldsV1 == nil || entry.Time == nil {
			continue
		}
		fields := entry.FieldsV1.String()
		isRestriction := strings.Contains(fields, v1alpha1.AnnotationAllowedLabels) ||
			strings.Contains(fields, v1alpha1.AnnotationAllowedGroups)
		if isRestriction && (at.IsZero() || entry.Time.Time.Before(at)) {
			at = entry.Time.Time
		}
	}
	return at
}

// few are the first of some teams. If each of a thousand named all the others, nobody could read the result.
type few []*team

const mostNamed = 20

func (f few) isFull() bool { return len(f) > mostNamed }

func (f few) join(describe func(*team) string) string {
	var names []string
	for _, t := range f[:min(len(f), mostNamed)] {
		names = append(names, describe(t))
	}
	if f.isFull() {
		names = append(names, "and more")
	}
	return strings.Join(names, ", ")
}

func (f few) String() string { return f.join(func(t *team) string { return t.namespace.Name }) }
