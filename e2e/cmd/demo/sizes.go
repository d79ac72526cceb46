package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/tools"
)

const (
	firstExample = "manifests/examples/ci.yaml"
	limits       = `custom-columns=POD:.metadata.name,CPU:.spec.containers[0].resources.limits.cpu,` +
		`MEMORY:.spec.containers[0].resources.limits.memory`
)

// followJobs has the README's pool grow from zero in two sizes, and shrink again.
func (d demo) followJobs(ctx context.Context) error {
	heading("The team applies one object, which has no pod until there is a job")
	manifest, err := os.ReadFile(filepath.Join(tools.Root(), firstExample))
	fmt.Printf("\n%s", manifest)
	if err := errors.Join(err, d.kubectl(ctx, "", "apply", "-f", firstExample),
		d.waitFor(ctx, "condition=Ready", "runnerset/ci"), d.kubectl(ctx, "", "get", "runnersets,pods")); err != nil {
		return err
	}

	heading("Two jobs ask for ci-small, and one for ci-large")
	var ids []int64
	for _, size := range []string{"ci-small", "ci-small", "ci-large"} {
		ids = append(ids, d.queue(githubsim.Held, size))
	}
	err = errors.Join(
		harness.Until(ctx, patience, "the jobs start", func() bool {
			return len(d.GitHub.Jobs(githubsim.StatusRunning)) == len(ids)
		}),
		d.waitFor(ctx, "jsonpath={.status.busyReplicas}=3", "runnerset/ci"),
		d.kubectl(ctx, "", "get", "runnersets", "-o", "wide"), d.kubectl(ctx, "", "get", "pods", "-o", limits))
	for _, id := range ids {
		d.GitHub.Finish(id)
	}
	fmt.Println()
	return errors.Join(err, d.await(ctx, ids), d.waitFor(ctx, "jsonpath={.status.replicas}=0", "runnerset/ci"))
}

func (d demo) waitFor(ctx context.Context, what string, objects ...string) error {
	wait := []string{"wait", "--for=" + what, "--timeout=" + patience.String()}
	return d.kubectl(ctx, "", append(wait, objects...)...)
}
