package scaleset

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/base/redact"
	"github.com/paddock/paddock/internal/github"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// endedFor is how long a job is remembered after its end, which leaves time to write it into its pool's history.
const endedFor = 2 * time.Minute

// ledger holds the jobs that a set has been told of. They have no ID, since notices lack the one in a job's link.
type ledger struct {
	jobs map[string]*job.Job
	// onRunner holds the same jobs, once they have a runner.
	onRunner map[string]*job.Job
}

func newLedger() ledger { return ledger{map[string]*job.Job{}, map[string]*job.Job{}} }

// hear takes the notices of the GitHub at that web address.
func (l ledger) hear(notices []github.Notice, host string, now time.Time) {
	for _, notice := range notices {
		key, j := notice.Key(), jobOf(notice, host)
		earlier := l.jobs[key]
		j.HeardAt = now
		switch {
		case j.State == job.Waiting, earlier == nil && len(l.jobs) >= 2*v1alpha1.MaxReplicas:
		case earlier != nil && earlier.RunnerName != "" && earlier.State > j.State: // Notices can be late.
		default:
			if l.jobs[key] = &j; j.RunnerName != "" {
				l.onRunner[j.RunnerName] = l.jobs[key]
			}
		}
	}
}

// forget drops the jobs that ended a while ago, and those that the counts show to have ended without a notice.
// No notice comes without a session, so a runner's job then stays known for the record of its pod's end.
func (l ledger) forget(set Status, now time.Time) {
	assigned, running := set.Jobs, set.Running
	isOver := func(_ string, j *job.Job) bool {
		switch age := now.Sub(j.HeardAt); j.State {
		case job.Queued:
			return age > noticeLife+endedFor || assigned == running && age > CountLag
		case job.Running:
			return age > job.MaxRunTime || running == 0 && age > endedFor
		default:
			return age > endedFor
		}
	}
	maps.DeleteFunc(l.jobs, isOver)
	maps.DeleteFunc(l.onRunner, func(name string, j *job.Job) bool {
		return isOver(name, j) && (set.IsCounted || j.State != job.Running || now.Sub(j.HeardAt) > job.MaxRunTime)
	})
}

func jobOf(notice github.Notice, host string) job.Job {
	j := job.Job{
		RunID: notice.RunID, Labels: notice.Labels, RunnerName: notice.RunnerName,
		Repository: strings.ToLower(notice.Owner + "/" + notice.Repository),
		Workflow:   redact.Name(notice.WorkflowName(), job.MaxName),
		Name:       redact.Name(notice.JobName, job.MaxName),
		CreatedAt:  notice.QueuedAt.Time(), StartedAt: notice.StartedAt.Time(), EndedAt: notice.FinishedAt.Time(),
		State: map[github.NoticeType]job.State{
			github.JobAssigned: job.Queued, github.JobStarted: job.Running,
			github.JobCompleted: job.Ended,
		}[notice.Type],
		// The REST API's words, so that history has one word for each.
		Conclusion: cmp.Or(map[string]string{
			"succeeded": "success", "failed": "failure", "canceled": "cancelled",
		}[strings.ToLower(notice.Result)], notice.Result),
	}
	j.URL = fmt.Sprintf("%s/%s/actions/runs/%d", strings.TrimSuffix(host, "/"), j.Repository, j.RunID)
	return j
}

// Jobs are those that each set's messages have told of, and that wait, run or have just ended.
func (k *Keeper) Jobs() map[poolkey.Pool][]job.Job {
	all := map[poolkey.Pool][]job.Job{}
	k.mu.Lock()
	defer k.mu.Unlock()
	for owner, t := range k.tenders {
		t.ledger.forget(t.status(), time.Now())
		for _, j := range t.ledger.jobs {
			all[owner] = append(all[owner], *j)
		}
	}
	return all
}

// JobOn is the job that the owner's set has put on a runner, or zero.
func (k *Keeper) JobOn(owner poolkey.Pool, runnerName string) job.Job {
	return ask(k, owner, func(t *tender) job.Job { return ptr.Deref(t.ledger.onRunner[runnerName], job.Job{}) })
}
