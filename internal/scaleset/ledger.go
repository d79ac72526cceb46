package scaleset

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/redact"
)

// endedFor is how long a job is remembered after its end, which leaves time to write it into its pool's history.
const endedFor = 2 * time.Minute

// ledger holds the jobs that a set's queue has told of. They have no ID, since notices lack the one in a job's link.
type ledger struct {
	jobs map[string]*heardJob
	// onRunner holds the same jobs, once they have a runner.
	onRunner map[string]*heardJob
}

type heardJob struct {
	github.Job
	heardAt time.Time
}

func newLedger() ledger { return ledger{map[string]*heardJob{}, map[string]*heardJob{}} }

// hear takes the notices of the GitHub at that web address.
func (l ledger) hear(notices []github.Notice, host string, now time.Time) {
	for _, notice := range notices {
		key, job := notice.Key(), jobOf(notice, host)
		earlier := l.jobs[key]
		switch {
		case job.State == github.JobWaiting, earlier == nil && len(l.jobs) >= 2*v1alpha1.MaxReplicas:
		case earlier != nil && earlier.RunnerName != "" && earlier.State > job.State: // Notices can be late.
		default:
			if l.jobs[key] = (&heardJob{job, now}); job.RunnerName != "" {
				l.onRunner[job.RunnerName] = l.jobs[key]
			}
		}
	}
}

// forget drops the jobs that ended a while ago, and those that the counts show to have ended without a notice.
func (l ledger) forget(assigned, running int32, now time.Time) {
	isOver := func(_ string, job *heardJob) bool {
		switch age := now.Sub(job.heardAt); job.State {
		case github.JobQueued:
			return age > noticeLife+endedFor || assigned == running && age > CountLag
		case github.JobRunning:
			return age > github.MaxRunTime || running == 0 && age > endedFor
		default:
			return age > endedFor
		}
	}
	maps.DeleteFunc(l.jobs, isOver)
	maps.DeleteFunc(l.onRunner, isOver)
}

func jobOf(notice github.Notice, host string) github.Job {
	job := github.Job{
		RunID: notice.RunID, Labels: notice.Labels, RunnerName: notice.RunnerName,
		Repository: strings.ToLower(notice.Owner + "/" + notice.Repository),
		Workflow:   redact.Name(notice.WorkflowName(), github.MaxName),
		Name:       redact.Name(notice.JobName, github.MaxName),
		CreatedAt:  notice.QueuedAt.Time(), StartedAt: notice.StartedAt.Time(), EndedAt: notice.FinishedAt.Time(),
		State: map[github.NoticeType]github.JobState{
			github.JobAssigned: github.JobQueued, github.JobStarted: github.JobRunning,
			github.JobCompleted: github.JobEnded,
		}[notice.Type],
		// The REST API's words, so that history has one word for each.
		Conclusion: cmp.Or(map[string]string{
			"succeeded": "success", "failed": "failure", "canceled": "cancelled",
		}[strings.ToLower(notice.Result)], notice.Result),
	}
	job.URL = fmt.Sprintf("%s/%s/actions/runs/%d", strings.TrimSuffix(host, "/"), job.Repository, job.RunID)
	return job
}

// Jobs are those that each set's queue has told of, and that wait, run or have just ended.
func (k *Keeper) Jobs() map[Owner][]github.Job {
	all := map[Owner][]github.Job{}
	k.mu.Lock()
	defer k.mu.Unlock()
	for owner, l := range k.listeners {
		l.mu.Lock()
		l.ledger.forget(l.status.Jobs, l.status.Running, time.Now())
		for _, job := range l.ledger.jobs {
			all[owner] = append(all[owner], job.Job)
		}
		l.mu.Unlock()
	}
	return all
}

// JobOn is the job that the owner's queue has put on a runner, or zero.
func (k *Keeper) JobOn(owner Owner, runnerName string) github.Job {
	l := k.listener(owner)
	if l == nil {
		return github.Job{}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return ptr.Deref(l.ledger.onRunner[runnerName], heardJob{}).Job
}
