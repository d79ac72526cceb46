package inventory

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/internal/jobs/history"
)

// runningJob is what a pool's queue says of the job on a runner.
type runningJob struct{ url, name string }

// runningJobs has them by the runner's namespace and name. Only the queues know the jobs of a scale set.
func (r Reader) runningJobs(ctx context.Context, in client.InNamespace) (map[types.NamespacedName]runningJob, error) {
	if !r.WithJobs {
		return nil, nil
	}
	jobs := map[types.NamespacedName]runningJob{}
	return jobs, each(ctx, r, &corev1.ConfigMapList{}, func(stored *corev1.ConfigMap) {
		for _, j := range history.ReadQueue(stored).Jobs {
			if j.State == history.Running && j.Runner != "" {
				name := strings.TrimPrefix(j.Workflow+" / "+j.Name, " / ")
				jobs[types.NamespacedName{Namespace: stored.Namespace, Name: j.Runner}] = runningJob{j.URL, name}
			}
		}
	}, in, history.Queues.Labels(""))
}
