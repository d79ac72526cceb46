package why

import (
	"cmp"
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/jobs/history"
)

// Link is the address of a job, or of a run if Job is zero.
type Link struct {
	Repository string
	Run, Job   int64
}

// linkPath also takes the old form OWNER/REPO/runs/JOB, which a check's link still has.
var linkPath = regexp.MustCompile(
	`^/([^/]+/[^/]+)/(?:actions/runs/(\d+)(?:/attempts/\d+)?(?:/jobs?/(\d+))?(?:/workflow|/usage)?|runs/(\d+))/?$`)

// ParseLink reads an address as a browser shows it.
func ParseLink(text string) (Link, error) {
	if text = strings.Trim(text, " \t\r\n<>"); !strings.Contains(text, "://") {
		text = "https://" + text
	}
	var match []string
	if address, err := url.Parse(text); err == nil {
		match = linkPath.FindStringSubmatch(address.Path)
	}
	if match != nil {
		link := Link{Repository: strings.ToLower(match[1])}
		run, runErr := strconv.ParseInt(cmp.Or(match[2], "0"), 10, 64)
		job, jobErr := strconv.ParseInt(cmp.Or(match[3], match[4], "0"), 10, 64)
		if link.Run, link.Job = run, job; runErr == nil && jobErr == nil && (run != 0 || job != 0) {
			return link, nil
		}
	}
	return Link{}, errors.New("that is not the link of a job or a run; " +
		"write it as https://github.com/OWNER/REPO/actions/runs/RUN/job/JOB")
}

// find gives the jobs that a link is about. A scale set's have no id, so for those the run must do.
func (l Link) find(all []*Job) (found []*Job, isExact bool) {
	for _, job := range slices.Backward(all) { // A job that has moved may be in two queues for a moment.
		if job.Repository == "" && job.State == history.Queued && l.Job != 0 && job.ID == l.Job {
			named := *job // The operator has left out its names, which the link's holder knows.
			named.Repository, job = l.Repository, &named
		}
		if job.Repository != l.Repository { // Another GitHub may have the same ids.
			continue
		}
		if l.Job != 0 && job.ID == l.Job {
			return []*Job{job}, true
		}
		if l.Run != 0 && job.Run == l.Run && (l.Job == 0 || job.ID == 0) {
			found = append(found, job)
		}
	}
	slices.Reverse(found)
	return found, l.Job == 0
}
