package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
)

const (
	// The default requests a second of the StatefulSet controller and the scheduler. Each pod costs either one.
	statefulSetLimit, schedulerLimit = 20, 50
	// refill is how long either takes to earn its burst of requests back, with time to spare.
	refill = 5 * time.Second

	statefulSetController = "system:serviceaccount:kube-system:statefulset-controller"
)

// rush is what has come of 300 one-second jobs that were queued at once, for up to 100 runners and with none there.
type rush struct {
	began time.Time
	// first is the time to the first job's start, and single that for a job which is alone.
	first, single time.Duration
	perSecond     float64
	cpu           time.Duration
	// calls are those to GitHub, but for the reading of messages.
	calls int
	all   map[string]int
}

// scaleSet sends the jobs through an AutoscalingRunnerSet.
func (b *bench) scaleSet() error {
	b.slowGitHub()
	if err := errors.Join(b.AddTeam(b.ctx, "team", ""),
		b.addAutoscalingSet("team", "ci", "acme/app", officialImage, 0, runners), b.untilSessions(1)); err != nil {
		return err
	}
	r, err := b.rushThroughPool()
	if err != nil {
		return err
	}
	bare, err := b.rushThroughBarePods()
	if err != nil {
		return err
	}
	fmt.Printf("Jobs a second, on bare pods               %6.2f\n", bare.perSecond)
	b.printRush(r, 0.8*min(schedulerLimit, bare.perSecond), 5.5)
	ungating, err := b.timeUngating()
	fmt.Printf("From a message to an ungated pod, seconds %6.3f   under 0.25\n", ungating.Seconds())
	return err
}

// runnerSet sends the jobs through a RunnerSet that follows them.
func (b *bench) runnerSet() error {
	b.slowGitHub()
	set := newFollowingSet("team", "acme/app", runners)
	set.Spec.DockerEnabled = new(false)
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme/*"), b.Client.Create(b.ctx, set)); err != nil {
		return err
	}
	if err := b.untilSessions(1); err != nil {
		return err
	}
	r, err := b.rushThroughPool()
	if err != nil {
		return err
	}
	b.printRush(r, 0.9*statefulSetLimit, 6.5)
	busy := r.began.Add(time.Duration(jobCount / r.perSecond * float64(time.Second)))
	writes, err := b.writesOf(r.began, busy, func(user string) bool { return user == statefulSetController })
	fmt.Println("The StatefulSet controller's, until the last job's end:", writes)
	return err
}

func newFollowingSet(namespace, scope string, most int32) *v1alpha1.RunnerSet {
	set := newSet(namespace, "ci", scope, 0)
	set.Spec.Replicas, set.Spec.DockerEnabled = nil, nil
	set.Spec.Autoscaling = &v1alpha1.Autoscaling{Scaling: v1alpha1.Scaling{MaxReplicas: &most}}
	return set
}

func (b *bench) printRush(r rush, leastRate, mostWrites float64) {
	fmt.Printf("Jobs a second                             %6.2f   at least %.2f\n", r.perSecond, leastRate)
	fmt.Printf("To the first job's start, seconds         %6.3f   a single job's: %.3f\n", r.first.Seconds(),
		r.single.Seconds())
	fmt.Printf("All writes a job                          %6.2f   at most %.1f\n", total(r.all)/jobCount, mostWrites)
	fmt.Printf("GitHub calls a job, beyond the queue's    %6.2f   at most 1.1\n", float64(r.calls)/jobCount)
	fmt.Printf("The operator's CPU a job, ms              %6.1f\n", r.cpu.Seconds()*1000/jobCount)
	fmt.Printf("Peak memory, MiB                          %6.1f\n", b.memory("VmHWM"))
	fmt.Println("All writes:", r.all)
}

// rushThroughPool uses the pool ci of the namespace team. It counts until the last pod has gone.
func (b *bench) rushThroughPool() (rush, error) {
	job := githubsim.Job{Repository: "acme/app", Labels: []string{"ci"}, Duration: time.Second}
	var singles []time.Duration
	for range 5 {
		b.pause(time.Second)
		alone, err := b.run(job, 1, nil)
		if err = errors.Join(err, b.untilNothingIsLeft("team")); err != nil {
			return rush{}, err
		}
		singles = append(singles, alone.first)
	}
	b.pause(refill)
	requests, cpu := len(b.GitHub.Requests()), b.cpu()
	r, err := b.run(job, jobCount, nil)
	if err = errors.Join(err, b.untilNothingIsLeft("team")); err != nil {
		return r, err
	}
	r.single, r.cpu = median(singles), b.cpu()-cpu
	r.calls = len(slices.DeleteFunc(b.GitHub.Requests()[requests:], func(request githubsim.Request) bool {
		return strings.HasPrefix(request.Path, "/queue/")
	}))
	_, r.all, err = b.writes(r.began, time.Now())
	return r, err
}

// run queues so many such jobs, calls start if it is set, and times them by GitHub's records.
func (b *bench) run(job githubsim.Job, count int, start func() error) (rush, error) {
	r, jobs := rush{began: time.Now()}, make([]githubsim.Job, count)
	for i := range jobs {
		jobs[i].ID = b.GitHub.Queue(job)
	}
	if start != nil {
		if err := start(); err != nil {
			return r, err
		}
	}
	for i := range jobs {
		if err := b.until("the jobs have ended", func() bool {
			jobs[i] = b.GitHub.Job(jobs[i].ID)
			return jobs[i].Status == githubsim.StatusCompleted
		}); err != nil {
			return r, err
		}
		if jobs[i].Conclusion != githubsim.ConclusionSuccess {
			return r, fmt.Errorf("job %d has ended as %s", jobs[i].ID, jobs[i].Conclusion)
		}
	}
	first := slices.MinFunc(jobs, func(a, b githubsim.Job) int { return a.Started.Compare(b.Started) })
	last := slices.MaxFunc(jobs, func(a, b githubsim.Job) int { return a.Stopped.Compare(b.Stopped) })
	r.first, r.perSecond = first.Started.Sub(r.began), float64(count)/last.Stopped.Sub(r.began).Seconds()
	return r, nil
}
