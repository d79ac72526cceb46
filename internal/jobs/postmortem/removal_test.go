package postmortem

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/model/job"
	"github.com/paddock/paddock/internal/model/poolkey"
	"github.com/paddock/paddock/internal/pods/podlog"
)

func TestWhatCountsAsAJobThatARemovalCancelled(t *testing.T) {
	at := time.Now().Add(-aftermath)
	running := job.Job{ID: 1, State: job.Running}
	ended := func(conclusion string, after time.Duration) job.Job {
		return job.Job{ID: 1, State: job.Ended, Conclusion: conclusion, EndedAt: at.Add(after)}
	}
	for about, c := range map[string]struct {
		log               podlog.Testimony
		before, told      job.Job
		isUnanswered, yes bool
	}{
		"nothing":                      {},
		"a job in the log":             {log: podlog.Testimony{HasJob: true}, yes: true},
		"only its end":                 {log: podlog.Testimony{Result: podlog.ResultCanceled}, yes: true},
		"a job that got through":       {log: podlog.Testimony{Result: podlog.ResultSucceeded}, told: ended("success", 0)},
		"an event":                     {told: running, yes: true},
		"an event of its end":          {told: ended("cancelled", 0), yes: true},
		"a late event of an older job": {before: running, told: ended("failure", -2*time.Second)},
		"an event whose end was lost":  {before: running, told: running},
		"a runner that may be there":   {isUnanswered: true, log: podlog.Testimony{HasJob: true}, told: running},
		"and then is not":              {isUnanswered: true, log: podlog.Testimony{Result: podlog.ResultCanceled}, yes: true},
	} {
		r := removal{at: at, told: c.before, isCertain: !c.isUnanswered}
		assert.Equal(t, c.yes, r.showsLoss(c.log) || r.isLost(c.told), about)
	}
}

func TestAJobOnOneOfARCsPodsIsRecordedWithTheBarePods(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "old-0", OwnerReferences: []metav1.OwnerReference{
		{APIVersion: "apps/v1", Kind: v1alpha1.KindStatefulSet, Name: "old", Controller: new(true)},
	}}}
	r := newRemoval("old-0", pod)
	assert.Equal(t, poolkey.Pool{Namespace: "team", Kind: v1alpha1.KindPod}, poolkey.PoolOf(r.pod))
	assert.Equal(t, "old-0", jobOf(r.pod, r.name, r.config, podlog.Testimony{}).Runner)
	assert.NotEmpty(t, pod.OwnerReferences)
}
