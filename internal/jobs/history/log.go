package history

import (
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/paddock/paddock/internal/base/state"
	"github.com/paddock/paddock/internal/model/poolkey"
)

const (
	// maxSize bounds each ConfigMap of this package, with its metadata.
	maxSize = 256 << 10
	maxData = maxSize - 4<<10

	keepFor, keepFailuresFor = 7 * 24 * time.Hour, 30 * 24 * time.Hour
)

// Logs is how a Log is stored. Its ConfigMap lacks the installation's label, which keeps it out of the cache.
var Logs = state.Format[Log]{Kind: "history", Key: "history.v1.json"}

// Log is a pool's ended jobs, oldest first. The JSON form is stored in clusters.
type Log struct {
	// Pool is stored without its namespace, which is the ConfigMap's.
	Pool poolkey.Pool `json:"pool"`
	Jobs []Job        `json:"jobs"`
}

// ReadLog decodes a ConfigMap. One that is damaged, or is something else, has no jobs.
func ReadLog(stored *corev1.ConfigMap) Log {
	log, _ := Logs.Read(stored)
	log.Pool.Namespace = stored.Namespace
	return log
}

// Mentions is a quick test that is false only if the ConfigMap has no job or run with that id.
func Mentions(stored *corev1.ConfigMap, id int64) bool {
	return strings.Contains(stored.Data[Logs.Key], ":"+strconv.FormatInt(id, 10))
}

// add merges jobs into the log, and returns those of which it is news that the platform killed them.
// The first witness of a failure is believed, since what follows are its effects.
func (l *Log) add(jobs []Job) (killed []Job) {
	for _, job := range jobs {
		i := slices.IndexFunc(l.Jobs, job.Is)
		if i < 0 {
			i, l.Jobs = len(l.Jobs), append(l.Jobs, Job{})
		}
		before := l.Jobs[i]
		if l.Jobs[i] = before.Or(job); before.Cause == "" && l.Jobs[i].Cause != "" {
			killed = append(killed, l.Jobs[i])
		}
	}
	slices.SortStableFunc(l.Jobs, func(a, b Job) int { return a.EndedAt.Compare(b.EndedAt) })
	return killed
}

// trim drops the jobs that are too old, and then the oldest until the rest fit.
// Failures of the platform give way only where they would take over three quarters of the room.
func (l *Log) trim(now time.Time) {
	l.Jobs = slices.DeleteFunc(l.Jobs, func(job Job) bool {
		return now.Sub(job.EndedAt) > keepFailuresFor || job.Cause == "" && now.Sub(job.EndedAt) > keepFor
	})
	isKept, room := make([]bool, len(l.Jobs)), maxData
	keep := func(areFailures bool, leave int) {
		for i, job := range slices.Backward(l.Jobs) {
			if (job.Cause != "") != areFailures {
				continue
			}
			size := len(state.Encode(job)) + len(",")
			if room-size < leave {
				return
			}
			isKept[i], room = true, room-size
		}
	}
	keep(true, maxData/4)
	keep(false, 0)
	kept := l.Jobs[:0]
	for i, job := range l.Jobs {
		if isKept[i] {
			kept = append(kept, job)
		}
	}
	l.Jobs = kept
}
