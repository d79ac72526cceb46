package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/harness"
)

const (
	limit = 15 * time.Minute
	// fourthSize is defined beside the three that are built in.
	fourthSize = "xlarge"
)

// bench is one part's own cluster.
type bench struct {
	*harness.Installation
	ctx context.Context //nolint:containedctx // It ends with Ctrl-C.
}

func withBench(ctx context.Context, part func(*bench) error) error {
	world, err := harness.Start(ctx, cluster.Options{DefaultRateLimits: true, Audit: true})
	if err != nil {
		return err
	}
	defer world.Stop()
	installation, err := world.Install(ctx, harness.Options{
		Values: []string{
			"enableLeaderElection=true", "githubWebhookServer.enabled=true", harness.ScaleSets,
			"teamsTrustEachOther=true", "sizes." + fourthSize + ".runner.limits.memory=32Gi",
		},
		Args: []string{"--pprof-addr=" + *pprofAddress},
	})
	if err != nil {
		return err
	}
	defer installation.Uninstall(context.WithoutCancel(ctx))
	if _, err := installation.StartReplica(ctx); err != nil {
		return err
	}
	if err := part(&bench{installation, ctx}); err != nil {
		log := installation.Log()
		return fmt.Errorf("%w\nThe end of the operator's log:\n%s", err, log[max(len(log)-4000, 0):])
	}
	return nil
}

func (b *bench) until(what string, holds func() bool) error {
	return harness.Until(b.ctx, limit, what, holds)
}

func (b *bench) untilOnline(count int) error {
	return b.until("the runners are online", func() bool {
		time.Sleep(time.Duration(count) * 50 * time.Microsecond) // Counting a large fleet is work too.
		return b.Online() == count
	})
}

func (b *bench) pause(duration time.Duration) {
	select {
	case <-time.After(duration):
	case <-b.ctx.Done():
	}
}

func (b *bench) addSet(namespace, name, scope string, replicas int) error {
	return b.Client.Create(b.ctx, newSet(namespace, name, scope, replicas))
}

// newSet has runners without Docker.
func newSet(namespace, name, scope string, replicas int) *v1alpha1.RunnerSet {
	set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	set.Spec.Replicas, set.Spec.DockerEnabled = new(int32(replicas)), new(false)
	if strings.Contains(scope, "/") {
		set.Spec.Repository = scope
	} else {
		set.Spec.Organization = scope
	}
	return set
}

// memory reads one of the operator's figures from /proc, in MiB: VmHWM is its peak,
// and RssAnon leaves out the program's file.
func (b *bench) memory(field string) float64 { return memoryOf(b.Replicas[0].PID(), field) }

func memoryOf(pid int, field string) float64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, rest, _ := strings.Cut(string(status), field+":")
	kibibytes, _ := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	return kibibytes / 1024
}

// cpu is the operator's user and system time.
func (b *bench) cpu() time.Duration {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", b.Replicas[0].PID()))
	fields := strings.Fields(string(stat))
	user, _ := strconv.Atoi(fields[13])
	system, _ := strconv.Atoi(fields[14])
	return time.Duration(user+system) * 10 * time.Millisecond
}

// writes counts a period's entries in the audit log, by resource. The node's and the scheduler's are left out.
func (b *bench) writes(from, to time.Time) (operator, all map[string]int, err error) {
	operator, operatorErr := b.writesOf(from, to, func(user string) bool {
		return strings.HasPrefix(user, "system:serviceaccount:"+b.Name+":")
	})
	all, err = b.writesOf(from, to, func(user string) bool {
		return user != cluster.UserNode && user != cluster.UserScheduler
	})
	return operator, all, errors.Join(operatorErr, err)
}

func (b *bench) writesOf(from, to time.Time, counts func(user string) bool) (map[string]int, error) {
	file, err := os.Open(b.AuditLog())
	if err != nil {
		return nil, err
	}
	defer file.Close()
	writes := map[string]int{}
	lines := bufio.NewScanner(file)
	for lines.Scan() {
		var entry struct {
			Verb                     string
			User                     struct{ Username string }
			ObjectRef                struct{ Resource, Subresource string }
			RequestReceivedTimestamp time.Time
		}
		if json.Unmarshal(lines.Bytes(), &entry) != nil || entry.RequestReceivedTimestamp.Before(from) ||
			entry.RequestReceivedTimestamp.After(to) {
			continue
		}
		kind := entry.Verb + " " + strings.TrimSuffix(entry.ObjectRef.Resource+"/"+entry.ObjectRef.Subresource, "/")
		if counts(entry.User.Username) {
			writes[kind]++
		}
	}
	return writes, lines.Err()
}

func total(counts map[string]int) (sum float64) {
	for _, count := range counts {
		sum += float64(count)
	}
	return sum
}
