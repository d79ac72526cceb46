//go:build upgrade

package scenarios

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github/scaleset"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/jobs/store"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/model/record"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

func keyOf(object client.Object) string {
	return fmt.Sprintf("%T %s", object, client.ObjectKeyFromObject(object))
}

// stored is all that must come through an upgrade: the identity of each object, and what the ConfigMaps remember.
func (u *upgrade) stored() map[string]string {
	stored := u.operatorState()
	for _, tm := range u.teams() {
		for _, list := range []client.ObjectList{
			&corev1.PodList{}, &corev1.PersistentVolumeClaimList{}, &corev1.SecretList{}, &corev1.ConfigMapList{},
			&corev1.ServiceAccountList{}, &appsv1.StatefulSetList{}, &v1alpha1.RunnerReplicaSetList{}, &v1alpha1.RunnerList{},
		} {
			if tm.list(list); tm == u.team {
				require.Positive(u, meta.LenList(list), "%T", list)
			}
			require.NoError(u, meta.EachListItem(list, func(item runtime.Object) error {
				object, _ := item.(client.Object)
				// A JIT config goes once it has been read, and a team that may no longer register loses its token.
				if _, isSecret := object.(*corev1.Secret); !isSecret || tm != u.late.tm && !strings.HasPrefix(object.GetName(), runnerpod.JITSecretPrefix) {
					stored[keyOf(object)] = fmt.Sprint(object.GetUID(), object.GetDeletionTimestamp())
				}
				if report, isMap := object.(*corev1.ConfigMap); isMap {
					maps.Copy(stored, reportedIn(report))
				}
				return nil
			}))
		}
	}
	for _, runner := range u.GitHub.Runners("") {
		stored["registration "+runner.Name] = fmt.Sprint(runner.ID, runner.Online, runner.Busy)
	}
	for _, set := range u.GitHub.ScaleSets() {
		stored["scale set "+set.Name] = fmt.Sprint(set.ID, set.Labels)
	}
	name := record.Name(poolkey.Group{Namespace: u.namespace, Kind: statefulSet, Name: u.failing.name})
	stored["back-off"] = toJSON(record.Read(get[corev1.ConfigMap](u.team, name)).Backoff)
	return stored
}

// reportedIn are the jobs of a history or a queue. One that has ended leaves its queue by itself.
func reportedIn(stored *corev1.ConfigMap) map[string]string {
	reported, log, queue := map[string]string{}, history.ReadLog(stored), history.ReadQueue(stored)
	for _, job := range log.Jobs {
		reported[fmt.Sprint("history ", log.Pool.Name, " ", job.Runner)] = toJSON(job)
	}
	for _, job := range queue.Jobs {
		if job.State != history.Ended {
			reported[fmt.Sprint("queue ", queue.Pool.Name, " ", job.ID, " of run ", job.Run)] = toJSON(job)
		}
	}
	return reported
}

// operatorState is what the operator keeps in its own namespace.
func (u *upgrade) operatorState() map[string]string {
	var list corev1.ConfigMapList
	require.NoError(u, u.Client.List(u.ctx, &list, client.InNamespace(u.Name)))
	state, entries := map[string]string{}, map[string]string{}
	for _, stored := range list.Items {
		switch lock := scaleset.ReadLock(&stored); {
		case lock != nil:
			lock.Session = "" // Each leader has its own.
			state["lock "+lock.Owner.Name] = string(stored.UID) + toJSON(lock)
		case strings.HasPrefix(stored.Name, "paddock-installed-"), strings.HasPrefix(stored.Name, "paddock-scope-"):
			state[stored.Name] = string(stored.UID) + toJSON(stored.Data)
		case store.Kind.Is(&stored):
			maps.Copy(entries, stored.Data)
		}
	}
	// A job's highest state holds, in whichever shard. A lower one may be compacted at any time.
	for key, entry := range entries {
		id, _, _ := strings.Cut(key, ".")
		isHigher := func(other string) bool { return other > key && entries[other] != "" }
		if !isHigher(id+".2") && !isHigher(id+".3") {
			state["job "+key] = entry
		}
	}
	return state
}

// untilStored waits for something under each of these prefixes, so that no comparison passes for want of data.
func (u *upgrade) untilStored(prefixes []string) {
	untilEqual(u.team, "what is yet to be stored", []string{}, func() []string {
		stored := u.stored()
		require.Contains(u, stored["back-off"], "failures")
		keys := slices.Collect(maps.Keys(stored))
		return slices.DeleteFunc(slices.Clone(prefixes), func(prefix string) bool {
			return slices.ContainsFunc(keys, func(key string) bool { return strings.HasPrefix(key, prefix) })
		})
	})
}

// untilQueuesAreCurrent waits until none shows a running job as queued, which would change with or without an upgrade.
// Each job here has a run of its own, with the same id.
func (u *upgrade) untilQueuesAreCurrent() {
	untilEqual(u.team, "running jobs that a queue has as queued", nil, func() (stale []string) {
		for key, job := range u.stored() {
			isIt := func(id int64) bool { return strings.HasSuffix(key, fmt.Sprint(" of run ", id)) }
			if strings.Contains(job, `"state":"queued"`) && slices.ContainsFunc(u.running, isIt) {
				stale = append(stale, key)
			}
		}
		return stale
	})
}

// without leaves out those pods and their runners.
func without(stored map[string]string, pods []corev1.Pod) map[string]string {
	rest := maps.Clone(stored)
	for _, pod := range pods {
		delete(rest, keyOf(&pod))
		delete(rest, "registration "+pod.Annotations[v1alpha1.AnnotationRunnerName])
	}
	return rest
}

// lost is what has gone or changed. A later version may store more.
func lost(before, after map[string]string) (losses []string) {
	for _, key := range slices.Sorted(maps.Keys(before)) {
		if after[key] != before[key] {
			losses = append(losses, fmt.Sprintf("%s was %s, and is %q\n", key, before[key], after[key]))
		}
	}
	return losses
}
