package main

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/nodesim"
)

const officialImage = "ghcr.io/actions/actions-runner"

// addAutoscalingSet makes an AutoscalingRunnerSet, with a credential of its own.
func (b *bench) addAutoscalingSet(namespace, name, scope, image string, spare, most int) error {
	set := &githubv1alpha1.AutoscalingRunnerSet{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec: githubv1alpha1.AutoscalingRunnerSetSpec{
			GitHubConfigURL: b.GitHubURL + "/" + scope, GitHubConfigSecret: name,
			MinRunners: new(int64(spare)), MaxRunners: new(int64(most)),
		},
	}
	set.Spec.Template.Spec.Containers = []corev1.Container{
		{Name: v1alpha1.ContainerRunner, Image: image, Command: []string{"/home/runner/run.sh"}},
	}
	_, err := b.GiveToken(b.ctx, namespace, name, "acme")
	return errors.Join(err, b.Client.Create(b.ctx, set))
}

func (b *bench) addSpareSet(namespace, name, scope string, replicas int) error {
	return b.addAutoscalingSet(namespace, name, scope, officialImage, replicas, replicas)
}

func (b *bench) untilSessions(count int) error {
	return b.until("the queues are read", func() bool {
		isDeaf := func(set githubsim.ScaleSet) bool { return set.Capacity == 0 }
		return len(slices.DeleteFunc(b.GitHub.ScaleSets(), isDeaf)) == count
	})
}

// slowGitHub makes each answer to the operator take 50 ms.
func (b *bench) slowGitHub() {
	b.GitHub.SetFault(githubsim.When(githubsim.IsAPI, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		time.Sleep(50 * time.Millisecond)
		next.ServeHTTP(w, r)
	}))
}

func (b *bench) untilNothingIsLeft(namespace string) error {
	return b.until("the pods have gone", func() bool {
		var pods corev1.PodList
		return b.Client.List(b.ctx, &pods, client.InNamespace(namespace)) == nil && len(pods.Items) == 0
	})
}

// timeUngating is the median time from a job's assignment, which is the message, until its pod is ungated.
func (b *bench) timeUngating() (time.Duration, error) {
	var times []time.Duration
	for i := range 11 {
		b.pause(time.Second)
		job := b.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: githubsim.Held})
		if err := b.untilUngated("team", i+1); err != nil {
			return 0, err
		}
		times = append(times, time.Since(b.GitHub.Job(job).Assigned))
	}
	return median(times), nil
}

func median(times []time.Duration) time.Duration {
	return slices.Sorted(slices.Values(times))[len(times)/2]
}

// idleSets has a hundred AutoscalingRunnerSets, each with a credential of its own.
func (b *bench) idleSets() error {
	const teams = 100
	for i := range teams {
		team := fmt.Sprint("team-", i)
		if err := errors.Join(b.AddTeam(b.ctx, team, ""),
			b.addAutoscalingSet(team, "ci", fmt.Sprint("acme/app-", i), officialImage, 0, 10)); err != nil {
			return err
		}
	}
	return b.watchIdleSets(teams, 70)
}

// idleSizes has forty teams of one organization, each with a pool in four sizes.
func (b *bench) idleSizes() error {
	const teams = 40
	sizes := []string{"small", "medium", "large", fourthSize}
	for i := range teams {
		team := fmt.Sprint("team-", i)
		set := newFollowingSet(team, "acme", 20)
		set.Name, set.Spec.Sizes = team, sizes // A set's name is unique in the organization.
		if err := errors.Join(b.AddTeam(b.ctx, team, "acme"), b.Client.Create(b.ctx, set)); err != nil {
			return err
		}
	}
	return b.watchIdleSets(teams*len(sizes), 80)
}

// watchIdleSets watches sets without a job for two minutes, which is more than two polls of each.
func (b *bench) watchIdleSets(sets, mostMemory int) error {
	if err := b.untilSessions(sets); err != nil {
		return err
	}
	b.pause(10 * time.Second)
	began, requests, cpu := time.Now(), len(b.GitHub.Requests()), b.cpu()
	b.pause(2 * time.Minute)
	operator, _, err := b.writes(began, time.Now())
	fmt.Printf("%d idle sets, two minutes: peak memory %.1f MiB (target: at most %d), %.1f s of CPU, %d GitHub calls\n",
		sets, b.memory("VmHWM"), mostMemory, (b.cpu() - cpu).Seconds(), len(b.GitHub.Requests())-requests)
	fmt.Println("The operator's writes (target: only its lease):", operator)
	return err
}

// firstStep times the real agent from a queued job to its first step. Paddock's share ends when the pod is ungated.
func (b *bench) firstStep() error {
	b.slowGitHub()
	for spare, team := range []string{"from-zero", "warm"} {
		if err := errors.Join(b.AddTeam(b.ctx, team, ""), b.addAutoscalingSet(team, team, "acme/app",
			nodesim.ImageRealOfficial, spare, 1), b.untilSessions(spare+1)); err != nil {
			return err
		}
		var whole, ours []time.Duration
		for range 7 {
			took, ungated, err := b.timeFirstStep(team, spare)
			if err != nil {
				return err
			}
			whole, ours = append(whole, took), append(ours, ungated)
		}
		fmt.Printf("%-9s: %.2f s to the first step, of which %.2f s are Paddock's (medians of %d)\n", team,
			median(whole).Seconds(), median(ours).Seconds(), len(whole))
	}
	return nil
}

func (b *bench) timeFirstStep(team string, spare int) (whole, ours time.Duration, err error) {
	if err := b.untilOnline(spare); err != nil {
		return 0, 0, err
	}
	b.pause(3 * time.Second)
	began := time.Now()
	job := b.GitHub.Queue(githubsim.Job{
		Repository: "acme/app", Labels: []string{team}, Steps: []string{`echo "now $(date +%s%N)"`},
	})
	if spare == 0 {
		err = b.untilUngated(team, 1)
		ours = time.Since(began)
	}
	err = errors.Join(err,
		b.until("the job has ended", func() bool { return b.GitHub.Job(job).Status == githubsim.StatusCompleted }))
	stamp := regexp.MustCompile(`now (\d+)`).FindStringSubmatch(b.GitHub.Job(job).Log)
	if stamp == nil {
		return 0, 0, errors.Join(err, errors.New("the job's step did not run"))
	}
	nanoseconds, _ := strconv.ParseInt(stamp[1], 10, 64)
	return time.Unix(0, nanoseconds).Sub(began), ours, err
}
