package doctor

import (
	"fmt"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/policy"
	"github.com/paddock/paddock/internal/report/inventory"
)

// This file compares a namespace with those that share a scope with it. checkSharing gives the operator's own verdict,
// for which any two restrictions will do. checkIsolation looks at whether they really keep the teams' jobs apart.

// checkSharing fails for each of the namespaces between which the operator stops the later one, or will once upgraded.
func (r *roster) checkSharing(own *team) []Result {
	others := r.sharesScopeWith(own)
	if len(others) == 0 {
		return nil
	}
	// Such a namespace has no list of labels, or one that allows them all.
	restrict := func(open *team) string {
		return fmt.Sprintf("kubectl annotate --overwrite namespace %s %s=LABELS", open.namespace.Name,
			v1alpha1.AnnotationAllowedLabels)
	}
	open, withLabels := own, own.grant
	if withLabels.Reach = policy.SomeLabels; own.grant.Reach != policy.AllJobs && withLabels.Exposes(others[0].grant) {
		open = others[0]
	}
	if own.earlier != nil {
		result := change(upgradeWith("teamsTrustEachOther=true"), "it shares a scope with %s, so each can take the "+
			"others' jobs; all but the first to use that scope will get no new runners", others)
		result.Verdict = Fail
		result.Fix = restrict(open) + " # and so for the others; their pools then need registration: JIT"
		return []Result{result}
	}
	result := fail("sharing", "these namespaces may use a scope that overlaps with one of its own, and they are not "+
		"both restricted, so the later one gets no runners there: "+others.String()+
		"; a restricted namespace gets no token, so first give its pools registration: JIT or ScaleSet",
		"%s", restrict(open))
	result.Otherwise = own.installCommand() + " --set teamsTrustEachOther=true"
	return []Result{result}
}

// sharesScopeWith finds the installation's other namespaces that could take this one's jobs, or lose theirs to it,
// unless the administrator has said that its teams trust each other.
func (r *roster) sharesScopeWith(own *team) (others few) {
	if own.installation.IsOn(inventory.SettingTeamsTrust) {
		return nil
	}
	for _, i := range r.neighbors.Of(own.rules.AllowedScopes) {
		other := &r.teams[i]
		if !others.isFull() && other != own && other.installation.OptIn == own.installation.OptIn &&
			own.grant.Exposes(other.grant) {
			others = append(others, other)
		}
	}
	return others
}

// tokenLife is how long a registration token stays good, whatever becomes of its Secret.
const tokenLife = time.Hour

// checkIsolation names the other namespaces whose runners could get the jobs that are meant for this one's.
func (r *roster) checkIsolation(own *team, now time.Time) (results []Result) {
	const check = "isolation"
	if !own.rules.IsRestricted() || own.rules.Invalid != "" {
		return nil
	}
	var open, sharing, recent few
	for _, i := range r.neighbors.Of(own.rules.AllowedScopes) {
		other := &r.teams[i]
		add := func(to *few) {
			if !to.isFull() && other.rules.Invalid == "" &&
				own.rules.AllowedScopes.Overlaps(other.rules.AllowedScopes) {
				*to = append(*to, other)
			}
		}
		if other.lacksRestrictionsOf(own) != "" {
			add(&open)
			continue
		}
		if other != own && !sharing.isFull() && other.mayTakeJobsOf(own) {
			add(&sharing)
		}
		if now.Sub(other.restrictedAt) < tokenLife {
			add(&recent)
		}
	}
	if len(open) > 0 {
		results = append(results, fail(check,
			"these namespaces share a scope with it, and can take its labels or groups: "+open.String(),
			"kubectl annotate namespace %s %s", open[0].namespace.Name, open[0].lacksRestrictionsOf(own)))
	}
	if len(sharing) > 0 {
		results = append(results, warn(check, "these namespaces share a scope with it, and are allowed some of "+
			"its labels or groups: %s", sharing))
	}
	if len(recent) > 0 {
		results = append(results, warn(check, "a registration token from before its namespace was restricted "+
			"may still be good: %s", recent.join(func(t *team) string {
			return t.namespace.Name + " until " + t.restrictedAt.Add(tokenLife).UTC().Format(time.RFC3339)
		})))
	}
	if len(results) == 0 {
		return []Result{ok(check, "every namespace that shares a scope with it is restricted")}
	}
	return results
}

// lacksRestrictionsOf gives the annotations that the other team has and this one lacks, as kubectl takes them.
func (t *team) lacksRestrictionsOf(other *team) string {
	const labels, groups = v1alpha1.AnnotationAllowedLabels + "=LABELS", v1alpha1.AnnotationAllowedGroups + "=GROUPS"
	lacksLabels := other.rules.AllowedLabels != nil && t.rules.AllowedLabels == nil
	switch lacksGroups := other.rules.AllowedGroups != nil && t.rules.AllowedGroups == nil; {
	case lacksLabels && lacksGroups:
		return labels + " " + groups
	case lacksLabels:
		return labels
	case lacksGroups:
		return groups
	default:
		return ""
	}
}

// mayTakeJobsOf minds that a job which asks for a label can run in any group, and on a repository's runner too.
func (t *team) mayTakeJobsOf(other *team) bool {
	own, theirs := &t.rules, &other.rules
	return theirs.AllowedLabels != nil && theirs.AllowedLabels.Overlap(own.AllowedLabels) ||
		own.AllowedLabels == nil && own.AllowedScopes.Repositories().Overlaps(theirs.AllowedScopes) ||
		theirs.AllowedGroups != nil && theirs.AllowedGroups.Overlap(own.AllowedGroups)
}
