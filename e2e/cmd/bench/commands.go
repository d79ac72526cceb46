package main

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/jobs/history"
	"github.com/paddock/paddock/internal/model/poolkey"
)

// fillHistories fills that of each team's AutoscalingRunnerSet.
func (b *bench) fillHistories(teams int) (last history.Job, _ error) {
	const perPool = 1000 // More than fit.
	store, now := &history.Store{Live: b.Client}, time.Now().UTC().Truncate(time.Second)
	for team := range teams {
		jobs := make([]history.Job, perPool)
		for i := range jobs {
			id, repository := int64(50_000_000_000+team*perPool+i), fmt.Sprint("acme/app-", team)
			last = history.Job{
				ID: id, Run: id, Repository: repository, Workflow: "Continuous integration",
				Name:   "build (linux, amd64)",
				URL:    fmt.Sprintf("https://github.com/%s/actions/runs/%d/job/%[2]d", repository, id),
				Runner: fmt.Sprint("ci-runner-10-f6b0b827-", id), Pod: "ci-runner-10", Node: "node-a",
				Result:   "success",
				QueuedAt: now, CreatedAt: now, UngatedAt: now, BoundAt: now, StartedAt: now, EndedAt: now,
			}
			jobs[i] = last
		}
		pool := poolkey.Pool{Namespace: fmt.Sprint("team-", team), Kind: v1alpha1.KindAutoscalingRunnerSet, Name: "ci"}
		if _, err := store.Add(b.ctx, pool, jobs...); err != nil {
			return last, err
		}
	}
	return last, nil
}

// commands times those that read all histories.
func (b *bench) commands(teams int) error {
	last, err := b.fillHistories(teams)
	if err != nil {
		return err
	}
	for _, args := range [][]string{
		{"why", last.URL}, {"why", "--repository", last.Repository, "--labels", "ci"},
		{"jobs", "-n", "team-0"}, {"jobs", "-A"}, {"jobs", "-A", "-o", "json"},
		{"doctor", "-n", "team-0"}, {"doctor", "-A"}, {"status", "-A"},
	} {
		began := time.Now()
		output, err := b.Command(b.ctx, "paddock", args...).CombinedOutput()
		if err != nil {
			return fmt.Errorf("paddock %s: %w\n%.2000s", args, err, output)
		}
		fmt.Printf("%.2f s (target: under 3) and %6d lines: paddock %s\n", time.Since(began).Seconds(),
			bytes.Count(output, []byte("\n")), strings.Join(args, " "))
	}
	return nil
}
