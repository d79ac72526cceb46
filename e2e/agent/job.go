package agent

import (
	"context"
	"errors"
	"net/http"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/hooks"
)

// runJob runs and reports a job. It returns an error if the listener must end.
func (s *session) runJob(signal, kill context.Context, job githubsim.JobMessage, runService string) error {
	s.announce("Running job: " + job.Name)
	steps, cancel := context.WithCancel(signal)
	polled := make(chan error)
	go func() {
		_, err := s.poll(steps, "Busy") // A cancellation and a refusal both stop the job.
		cancel()
		polled <- err
	}()
	stepsErr := s.runSteps(steps, signal, job)
	wasStopped := steps.Err() != nil && stepsErr != nil
	cancel()
	pollErr := <-polled

	report, result := githubsim.Completion{JobID: job.JobID, Conclusion: "succeeded"}, "Succeeded"
	switch {
	case wasStopped && signal.Err() == nil:
		report.Conclusion, result = "canceled", "Canceled"
	case stepsErr != nil:
		report.Conclusion, result, report.Annotations = "failed", "Failed",
			[]githubsim.Annotation{{Message: stepsErr.Error()}}
	}
	_, _ = call[none](kill, s.caller, http.MethodPost, runService+"completejob", report)
	s.announce("Job " + job.Name + " completed with result: " + result)
	if errors.Is(pollErr, context.Canceled) {
		return signal.Err()
	}
	return pollErr
}

// runSteps ends when steps does. The hooks still clean up after a cancellation, but not after a signal.
func (s *session) runSteps(steps, signal context.Context, job githubsim.JobMessage) (err error) {
	image := job.Container.Get("image")
	if image == "" && isTrue(s.env["ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER"]) {
		//nolint:staticcheck // It is the agent's text.
		return errors.New("Jobs without a job container are forbidden on this runner")
	}
	var containers *hooks.Hooks
	if image != "" && s.env["ACTIONS_RUNNER_CONTAINER_HOOKS"] != "" {
		if containers, err = s.Hooks(s.env); err != nil {
			return err
		}
		defer func() { err = errors.Join(err, containers.CleanupJob(signal)) }()
		if _, err := containers.PrepareJob(steps, hooks.Container{Image: image}, services(job)); err != nil {
			return err
		}
	}
	for _, step := range job.Steps {
		if containers != nil && step.Reference.Image != "" {
			if _, err := containers.StartContainerStep(steps,
				hooks.Container{Image: step.Reference.Image}); err != nil {
				return err
			}
		}
		if address := step.Environment.Get(githubsim.EnvHold); address != "" {
			if _, err := call[none](steps, s.caller, http.MethodGet, address, none{}); err != nil {
				return err
			}
		}
	}
	return nil
}

func services(job githubsim.JobMessage) (containers []hooks.Container) {
	if job.Services != nil {
		for _, service := range job.Services.Map {
			containers = append(containers, hooks.Container{Image: service.Value.Get("image")})
		}
	}
	return containers
}
