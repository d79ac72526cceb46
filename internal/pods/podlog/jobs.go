package podlog

import (
	"bytes"
	"context"
	"io"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Job is one that a runner's log tells of. All of it is the pod's own word.
type Job struct {
	Name string
	// EndedAt is zero while it runs.
	StartedAt, EndedAt time.Time
	// Conclusion is in GitHub's words. It may be empty.
	Conclusion string
}

// Jobs tells of each job's start and of its end, from some time on, until goOn says no or the log is over.
// A log that is followed is over only when its runner is.
func (r Reader) Jobs(ctx context.Context, pod *corev1.Pod, since time.Time, follow bool, goOn func(Job) bool) error {
	if !follow {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, readTimeout)
		defer cancel()
	}
	options := corev1.PodLogOptions{Follow: follow, SinceTime: &metav1.Time{Time: since}}
	log, err := r.open(ctx, pod, maxSearched, options)
	if err != nil {
		return err
	}
	defer log.Close()
	return jobsIn(log, goOn)
}

func jobsIn(log io.Reader, goOn func(Job) bool) error {
	var last Job
	for line, err := range linesOf(log) {
		if err != nil {
			return err
		}
		isRunning := !last.StartedAt.IsZero() && last.EndedAt.IsZero()
		switch said := milestoneIn(line); {
		case said.at.Before(last.StartedAt) || said.at.Before(last.EndedAt): // A job's name can quote only the past.
			continue
		case said.kind == lineRunning:
			last = Job{Name: string(said.rest), StartedAt: said.at}
		case isRunning && (said.kind == lineEnded || said.kind == lineListening):
			last.EndedAt, last.Conclusion = said.at, conclusionIn(said.rest)
		default:
			continue
		}
		if !goOn(last) {
			break
		}
	}
	return nil
}

func conclusionIn(line []byte) string {
	for result, conclusion := range map[string]string{
		ResultSucceeded: "success", "Failed": "failure", ResultCanceled: "cancelled",
	} {
		if bytes.HasSuffix(bytes.TrimSpace(line), []byte(lineResult+result)) {
			return conclusion
		}
	}
	return ""
}
