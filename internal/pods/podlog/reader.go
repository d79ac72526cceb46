package podlog

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// +kubebuilder:rbac:groups="",resources=pods/log,verbs=get

const (
	// With the official image's diagnostics, a stack trace can follow the cause.
	tailLines, maxBytes = 300, 1 << 20
	// readTimeout is the longest that a read holds up a pod's deletion.
	readTimeout = 3 * time.Second
)

// Reader reads logs through the API server. A log that cannot be read has no words.
type Reader struct {
	Pods corev1client.PodsGetter
}

// Tail reads the end of the log of the container that a pod has got to.
func (r Reader) Tail(ctx context.Context, pod *corev1.Pod) Words {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	return r.read(ctx, pod, corev1.PodLogOptions{Container: runnerpod.CurrentContainer(pod)})
}

func (r Reader) read(ctx context.Context, pod *corev1.Pod, options corev1.PodLogOptions) Words {
	options.TailLines = new(int64(tailLines))
	log, err := r.open(ctx, pod, maxBytes, options)
	if err != nil {
		return Words{}
	}
	defer log.Close()
	return Summarize(log)
}

// open streams at most that many bytes of a container's log, by default the runner's.
func (r Reader) open(
	ctx context.Context, pod *corev1.Pod, limit int64, options corev1.PodLogOptions,
) (io.ReadCloser, error) {
	options.Container, options.LimitBytes = cmp.Or(options.Container, v1alpha1.ContainerRunner), &limit
	return r.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &options).Stream(ctx)
}

var versionLine = regexp.MustCompile(`(?m)^Current runner version: '(\d{1,4}\.\d{1,4}\.\d{1,4})'`)

// Version is the one that a pod's agent printed as it started. It is empty if the log does not tell.
func (r Reader) Version(ctx context.Context, pod *corev1.Pod) string {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	start, _ := r.Pods.Pods(pod.Namespace).GetLogs(pod.Name, &corev1.PodLogOptions{
		Container: v1alpha1.ContainerRunner, LimitBytes: new(int64(maxBytes / 4)),
	}).DoRaw(ctx)
	return versionIn(start)
}

// versionIn takes the last version before any job, since an agent that updates itself starts again.
func versionIn(log []byte) string {
	beforeJobs, _, _ := bytes.Cut(log, []byte("Z: "+lineRunning))
	beforeJobs, _, _ = bytes.Cut(beforeJobs, workerMark)
	if found := versionLine.FindAllSubmatch(beforeJobs, -1); len(found) > 0 {
		return string(found[len(found)-1][1])
	}
	return ""
}
