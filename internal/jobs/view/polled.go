package view

import "github.com/paddock/paddock/internal/model/job"

// PolledOn is the job that a poll has seen on a runner, or zero. It goes through all of them.
func (v *View) PolledOn(runnerName string) job.Job {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, last := range v.polls {
		for _, j := range last.jobs {
			if j.RunnerName == runnerName {
				return j
			}
		}
	}
	return job.Job{}
}
