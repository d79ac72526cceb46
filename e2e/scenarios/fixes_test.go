package scenarios

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/nodesim"
)

const (
	fieldsOfSets   = `\b(runnerGroup|runnerScaleSet\w+|githubConfig\w+|githubServerTLS|m(in|ax)Runners)\b`
	fieldsOfOthers = `\b(imageFlavor|docker(Enabled|Daemon)|githubAPICredentialsFrom|scaleSetName|registration:|(m(in|ax)R|r)eplicas|(correct|set) (group|labels))\b`
	// overwritesSecret matches the commands that would replace or remove one.
	overwritesSecret = `kubectl.*(\b(apply|replace|patch)\b|delete secret github\b)`
)

func TestEachFixAddressesItsCauseInTheFieldsOfItsOwnKind(t *testing.T) {
	forKinds(t, onFakeClock, func(t *testing.T, kind string) {
		tm := startWithSets(t)
		ofKind := func(ofSet, ofOthers string) string {
			if kind == autoscalingSet {
				return ofSet
			}
			return ofOthers
		}
		runner := func(image string) string { return "containers: [{name: runner, image: '" + image + "'}]" }
		group, name := ofKind("runnerGroup", "group"), ofKind("runnerScaleSetName", "scaleSetName")
		troubles := []struct {
			reason v1alpha1.Reason
			says   string
			pool
			cause func(*team)
		}{
			{reason: v1alpha1.ReasonGitHubRefused, says: "correct " + group + ",", pool: pool{config: group + ": missing"}},
			{reason: v1alpha1.ReasonNeverOnline, says: "network", pool: pool{pod: runner(nodesim.ImageHang)}},
			{reason: v1alpha1.ReasonCrashLoop, says: "cannot read settings", pool: pool{pod: runner(nodesim.ImageCrash)}},
			{reason: v1alpha1.ReasonCrashLoop, says: "code 0", pool: pool{pod: runner(nodesim.ImageSilent)}},
			{reason: v1alpha1.ReasonImagePullFailed, says: nodesim.ImageMissing, pool: pool{pod: runner(nodesim.ImageMissing)}},
			{reason: v1alpha1.ReasonUnschedulable, says: "selector", pool: pool{pod: "nodeSelector: {nowhere: at-all}"}},
			{reason: v1alpha1.ReasonPodRefused, says: "nope", pool: pool{pod: "serviceAccountName: nope"}},
			{reason: v1alpha1.ReasonQuotaExceeded, says: "raise the quota", cause: func(tm *team) { tm.addQuota("0") }},
			{reason: v1alpha1.ReasonCredentialInvalid, says: "create secret generic github ", cause: func(tm *team) { tm.remove("Secret", "github") }},
			{reason: v1alpha1.ReasonGroupNotAllowed, says: "set " + group + " ", cause: func(tm *team) { tm.setPolicy("allowed-groups=web,ml") }},
			{reason: v1alpha1.ReasonLabelNotAllowed, says: "set " + name + " ", cause: func(tm *team) { tm.setPolicy("allowed-labels=web") }},
		}
		pools := make([]*pool, len(troubles))
		for i, trouble := range troubles {
			own, p := tm.other(allowedScopes), trouble.pool
			own.giveToken()
			p.kind, p.name, p.scope = kind, fmt.Sprint("pool", i), ofKind(tm.GitHubURL+"/acme", "organization: acme")
			if kind != autoscalingSet {
				p.scope += ", dockerEnabled: false, " + inSet + ", " + ownCredential
			}
			if pools[i] = own.add(p); trouble.cause != nil {
				trouble.cause(own)
			}
			if !trouble.reason.Is(v1alpha1.Denied) { // Admission would refuse the edit.
				pools[i].replicas = 1
				pools[i].apply()
			}
		}
		tm.elapse(11 * time.Minute)
		for i, trouble := range troubles {
			state := pools[i].state()
			assert.Equal(t, trouble.reason, state.Reason, state.Message)
			assert.Contains(t, state.Message, trouble.says)
			for _, text := range append(pools[i].tm.events(), state.Message) {
				assert.NotRegexp(t, ofKind(fieldsOfOthers, fieldsOfSets), text)
				assert.NotRegexp(t, overwritesSecret, text)
			}
		}
	}, runnerSet, deployment, autoscalingSet)
}
