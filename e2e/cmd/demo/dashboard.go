package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"regexp"
	"time"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

const second, secondsPool = "data", `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: train}
spec:
  repository: labs/models
  githubAPICredentialsFrom: {secretRef: {name: github}}
  autoscaling: {minReplicas: 1, maxReplicas: 3}
`

var jobNames = []string{"integration", "build", "unit tests", "lint"}

// fillDashboard leaves it something of everything: a second team, a queue, a job that no pool can run, and a past.
func (d demo) fillDashboard(ctx context.Context) (link string, _ error) {
	heading("A second team has more jobs than runners, and the dashboard starts")
	teamErr := d.AddTeam(ctx, second, "labs/models")
	_, tokenErr := d.GiveToken(ctx, second, "github", "labs")
	_, poolErr := d.Kubectl(ctx, secondsPool, "-n", second, "apply", "-f", "-")
	pastErr := d.InventWeek(ctx, []string{namespace, second}, jobNames...)
	if err := errors.Join(teamErr, tokenErr, poolErr, pastErr); err != nil {
		return "", err
	}
	for i := range 6 {
		d.GitHub.Queue(githubsim.Job{
			Repository: "labs/models", Labels: []string{"train"}, Name: fmt.Sprint("shard ", i+1),
			Duration: patience,
		})
		d.queue(time.Duration(60+10*i)*time.Second, []string{"ci-small", "ci-large", "ci-small"}[i%3])
	}
	link, _, err := d.StartDashboard(ctx)
	if err != nil {
		return "", err
	}
	return link, harness.Until(ctx, patience, "the dashboard shows the jobs", func() bool {
		return isFull.MatchString(get(ctx, link))
	})
}

var isFull = regexp.MustCompile(`(?s)No pool can run a job.*<dt>Busy</dt><dd>[6-9]<.*<dt>Queued jobs</dt><dd>4<`)

// get gives nothing for a page that does not come.
func get(ctx context.Context, link string) string {
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, link, nil)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return ""
	}
	defer response.Body.Close()
	page, _ := io.ReadAll(response.Body)
	return string(page)
}

func (d demo) takeScreenshot(ctx context.Context, link, file string) error {
	program, flags, err := harness.Chromium()
	if err != nil {
		return err
	}
	flags = append(flags, "user-data-dir="+d.Path("chromium"), "window-size=1280,860", "screenshot="+file)
	for i := range flags {
		flags[i] = "--" + flags[i]
	}
	if output, err := exec.CommandContext(ctx, program, append(flags, link)...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", program, err, output)
	}
	return nil
}
