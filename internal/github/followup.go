package github

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	gogithub "github.com/google/go-github/v93/github"

	"github.com/paddock/paddock/api/v1alpha1"
)

// GitHub lets a credential make 500 things an hour, and beyond that pauses all its requests, those for runners too.
const checkRunsPerHour = 300

// RerunJob repeats one job and those that depend on it. GitHub refuses a job of any attempt but the latest.
func (r Repository) RerunJob(ctx context.Context, job int64) error {
	return r.write(ctx, http.MethodPost, fmt.Sprintf("/actions/jobs/%d/rerun", job), nil, nil)
}

// RerunFailed repeats all of a run's failed and cancelled jobs, and those that depend on them.
func (r Repository) RerunFailed(ctx context.Context, run int64) error {
	return r.write(ctx, http.MethodPost, fmt.Sprintf("/actions/runs/%d/rerun-failed-jobs", run), nil, nil)
}

func (r Repository) write(ctx context.Context, method, path string, body, reply any) error {
	c := r.client
	done, err := c.limits.await(ctx, party{c.team, forFollowUp}, cost{c.limits.points: pointsPerWrite})
	if err != nil {
		return err
	}
	defer done()
	_, err = c.write(c.as(ctx, forFollowUp), method, r.path+path, body, reply)
	return err
}

func isRefusedWith(err error, phrases ...string) bool {
	return HasStatus(err, http.StatusForbidden) &&
		slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(AsError(err).Message, phrase) })
}

// IsOvertaken reports whether a re-run was refused because another has come first.
func IsOvertaken(err error) bool { return isRefusedWith(err, "already running", "current attempt") }

// LacksPermission reports whether the credential may not make the request at all.
func LacksPermission(err error) bool {
	return isRefusedWith(err, "Resource not accessible", "Must have", "must authenticate via a GitHub App")
}

// IsFinal reports whether GitHub has refused a request, and would refuse it again.
func IsFinal(err error) bool {
	if err == nil {
		return false
	}
	failure := AsError(err)
	return failure.Reason == v1alpha1.ReasonRepositoryMoved ||
		failure.Reason == v1alpha1.ReasonGitHubRefused && failure.Status != http.StatusUnauthorized
}

// CheckRun is one that is complete and neutral, and so can hold up no pull request.
type CheckRun struct {
	// ID is zero for one that is yet to be made.
	ID int64
	// Mark tells it from others of its name.
	Name, Mark, Commit string
	// Summary is Markdown.
	Title, Summary string
}

// FindCheckRun gives the id of the commit's check run with that name and mark, or zero.
func (r Repository) FindCheckRun(ctx context.Context, check CheckRun) (int64, error) {
	path := fmt.Sprintf("%s/commits/%s/check-runs?filter=all&check_name=%s&", r.path, url.PathEscape(check.Commit),
		url.QueryEscape(check.Name))
	found, err := getAll(r.client.as(ctx, forFollowUp), r.client, path,
		func(list *gogithub.ListCheckRunsResults) (found []CheckRun, _ bool) {
			for _, wire := range list.CheckRuns {
				found = append(found, CheckRun{ID: wire.GetID(), Mark: wire.GetExternalID()})
			}
			return found, list.Total != nil
		})
	for _, other := range found {
		if other.Mark == check.Mark {
			return other.ID, nil
		}
	}
	return 0, err
}

// WriteCheckRun makes or updates one, and returns its id.
func (r Repository) WriteCheckRun(ctx context.Context, check CheckRun) (int64, error) {
	c := r.client
	if !c.limits.checks.take(party{c.team, forFollowUp}) {
		return 0, c.limits.refuse(c.limits.checks.name, time.Now().Add(time.Minute),
			"check runs are being written as fast as GitHub's limit allows")
	}
	var written gogithub.CheckRun
	output := &gogithub.CheckRunOutput{Title: &check.Title, Summary: &check.Summary}
	if check.ID != 0 {
		return check.ID, r.write(ctx, http.MethodPatch, fmt.Sprint("/check-runs/", check.ID),
			gogithub.UpdateCheckRunOptions{Name: check.Name, Conclusion: new(Neutral), Output: output}, &written)
	}
	err := r.write(ctx, http.MethodPost, "/check-runs", gogithub.CreateCheckRunOptions{
		Name: check.Name, HeadSHA: check.Commit, ExternalID: &check.Mark, Status: new("completed"),
		Conclusion: new(Neutral), Output: output,
	}, &written)
	return written.GetID(), err
}
