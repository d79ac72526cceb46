package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/jobs/receiver"
	"github.com/paddock/paddock/internal/jobs/store"
)

const (
	burstSize = 2000
	fullStore = 20000
	// deliverySize is about that of a real event, most of which describes the repository.
	deliverySize = 10 << 10
)

// burst sends signed deliveries all at once, straight to the receiver and each on a connection of its own.
// Before that, it has strangers hold connections open.
func (b *bench) burst() error {
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme/*"), b.addSet("team", "ci", "acme/app", 0)); err != nil {
		return err
	}
	// The pool counts every job. It stays small, since the runners are not what is measured.
	manifest := strings.Replace(autoscaled, "maxReplicas: 50", "maxReplicas: 1", 1)
	if _, err := b.Kubectl(b.ctx, manifest, "apply", "-f", "-"); err != nil {
		return err
	}
	if err := b.until("the autoscaler works", func() bool {
		autoscaler := &v1alpha1.HorizontalRunnerAutoscaler{}
		return b.Client.Get(b.ctx, client.ObjectKey{Namespace: "team", Name: "ci"}, autoscaler) == nil &&
			autoscaler.Status.DesiredReplicas != nil
	}); err != nil {
		return err
	}
	err := b.strangers()
	for sent := 0; sent <= fullStore && err == nil; sent += burstSize {
		err = b.oneBurst(sent)
	}
	fmt.Printf("The operator's peak memory: %.0f MiB\n", b.memory("VmHWM"))
	return err
}

func queuedEvent(id int) []byte {
	job := githubsim.Job{
		ID: int64(id), Status: githubsim.StatusQueued, Repository: "acme/app", Labels: []string{"self-hosted"},
	}
	event := githubsim.Event("queued", job, "")
	return fmt.Appendf(event[:len(event)-1], `,"padding":"%s"}`, strings.Repeat("x", max(deliverySize-len(event), 0)))
}

func (b *bench) deliver(event []byte) (status int, took time.Duration) {
	hook, began := githubsim.Hook{URL: "http://" + b.Replicas[0].Receiver, Secret: b.Hook.Secret}, time.Now()
	return hook.Send("workflow_job", event), time.Since(began)
}

// oneBurst reports on the first burst and the last, and fails on any in which a delivery is lost.
func (b *bench) oneBurst(before int) error {
	var (
		events   [burstSize][]byte
		statuses [burstSize]int
		times    [burstSize]time.Duration
		done     sync.WaitGroup
	)
	for i := range events {
		events[i] = queuedEvent(before + i + 1)
	}
	began := time.Now()
	for i := range events {
		done.Go(func() { statuses[i], times[i] = b.deliver(events[i]) })
	}
	done.Wait()
	counts := map[int]int{}
	for _, status := range statuses {
		counts[status]++
	}
	writes, _, err := b.writes(began, time.Now())
	stored, storedErr := b.storedJobs()
	if counts[http.StatusOK] != burstSize || stored != before+burstSize {
		err = errors.Join(err,
			fmt.Errorf("after %d jobs, the answers were %v and %d are stored", before, counts, stored))
	}
	if before == 0 || before == fullStore {
		fmt.Printf("%d deliveries at once, with %d jobs stored: %d got 200, the slowest in %.1f s "+
			"(target: all, within 10), with %d writes\n", burstSize, before, counts[http.StatusOK],
			slices.Max(times[:]).Seconds(), writes["patch configmaps"])
	}
	return errors.Join(err, storedErr)
}

func (b *bench) storedJobs() (count int, err error) {
	var shards corev1.ConfigMapList
	err = b.Client.List(b.ctx, &shards, store.Kind.Labels(""))
	for i := range shards.Items {
		count += len(shards.Items[i].Data)
	}
	return count, err
}

// strangers holds connections open in each of the ways that cost the most, and makes one delivery meanwhile.
func (b *bench) strangers() error {
	const (
		callers = 2000
		head    = "POST / HTTP/1.1\r\nHost: h\r\nX-Hub-Signature-256: sha256=00\r\n"
	)
	padded := head + "Padding: " + strings.Repeat("x", 11<<10)
	requests := []string{
		head + fmt.Sprintf("Content-Length: %d\r\n\r\n", receiver.MaxBody) + strings.Repeat("x", receiver.MaxBody-1),
		padded + "\r\nContent-Length: 32768\r\n\r\n" + strings.Repeat("x", 32767),
		padded,
		head + strings.Repeat("a:\n", 3000),
	}
	before := b.memory("VmHWM")
	for i := range callers {
		conn, err := net.Dial("tcp", b.Replicas[0].Receiver)
		if err != nil {
			return err
		}
		defer conn.Close()
		go func() { _, _ = io.WriteString(conn, requests[i%len(requests)]) }()
	}
	status, took := b.deliver(queuedEvent(1))
	fmt.Printf("%d strangers with unfinished requests add %.0f MiB (target: under 64); "+
		"a delivery behind them got %d in %.1f s (target: 200, within 10)\n",
		callers, b.memory("VmHWM")-before, status, took.Seconds())
	return nil
}
