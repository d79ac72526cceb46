package main

import (
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"
	toolswatch "k8s.io/client-go/tools/watch"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// rushThroughBarePods is the least that any operator must do: it creates a pod for each job, and deletes it at its end.
// The pods register by themselves, with a token in their spec.
func (b *bench) rushThroughBarePods() (rush, error) {
	const namespace, repository = "bare", "acme/bare"
	created := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespace}}
	if err := b.Client.Create(b.ctx, created); err != nil {
		return rush{}, err
	}
	ended := make([]chan struct{}, jobCount)
	for i := range ended {
		ended[i] = make(chan struct{})
	}
	// A pod enters this watch once, as it ends. The API server drops a watch that falls behind in a burst.
	watch, err := toolswatch.NewRetryWatcherWithContext(b.ctx, created.ResourceVersion,
		toolscache.NewListWatchFromClient(b.Clientset.CoreV1().RESTClient(), "pods", namespace,
			fields.ParseSelectorOrDie("status.phase!=Pending,status.phase!=Running")))
	if err != nil {
		return rush{}, err
	}
	defer watch.Stop()
	watchEnded := make(chan struct{})
	go func() {
		defer close(watchEnded)
		for event := range watch.ResultChan() {
			if pod, isPod := event.Object.(*corev1.Pod); isPod && event.Type == apiwatch.Added {
				i, _ := runnerpod.Ordinal(pod.Name)
				close(ended[i])
			}
		}
	}()
	b.pause(refill)

	token := b.GitHub.RegistrationToken(repository)
	live := func(i int) error {
		pod := b.barePod(namespace, fmt.Sprint("bare-", i), repository, token)
		if err := b.Client.Create(b.ctx, pod); err != nil {
			return err
		}
		select {
		case <-ended[i]:
			return b.Client.Delete(b.ctx, pod)
		case <-time.After(limit):
			return fmt.Errorf("pod %s has not ended", pod.Name)
		case <-watchEnded:
			return fmt.Errorf("the watch has ended before pod %s", pod.Name)
		}
	}
	job := githubsim.Job{Repository: repository, Labels: []string{"self-hosted"}, Duration: time.Second}
	return b.run(job, jobCount, func() error {
		var pods errgroup.Group
		pods.SetLimit(runners)
		for i := range jobCount {
			pods.Go(func() error { return live(i) })
		}
		return pods.Wait()
	})
}

func (b *bench) barePod(namespace, name, repository, token string) *corev1.Pod {
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{
			Name: v1alpha1.ContainerRunner, Image: "summerwind/actions-runner", Env: []corev1.EnvVar{
				{Name: "RUNNER_NAME", Value: name}, {Name: "RUNNER_REPO", Value: repository},
				{Name: "RUNNER_EPHEMERAL", Value: "true"}, {Name: "GITHUB_URL", Value: b.GitHubURL + "/"},
				{Name: "RUNNER_TOKEN", Value: token},
			},
		}}},
	}
}
