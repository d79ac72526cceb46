package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
)

// askWhy loses one job to memory and another to a typing mistake, and has the commands explain both.
func (d demo) askWhy(ctx context.Context) error {
	heading("One job runs out of memory, and another asks for a label that no pool has")
	doomed, mistyped := d.queue(githubsim.Held, "ci-small"), d.queue(time.Second, "ci-smal")
	hasStarted := func() bool { return d.GitHub.Job(doomed).Worked }
	if err := harness.Until(ctx, patience, "the job starts", hasStarted); err != nil {
		return err
	}
	var pods corev1.PodList
	if err := d.Client.List(ctx, &pods, client.InNamespace(namespace)); err != nil {
		return err
	}
	for _, pod := range pods.Items {
		if pod.Annotations[v1alpha1.AnnotationRunnerName] == d.GitHub.Job(doomed).Runner {
			d.Nodes.RunOutOfMemory(namespace, pod.Name)
		}
	}
	return errors.Join(d.paddock(ctx, "nearest", "why", d.GitHub.Job(mistyped).Link()),
		d.paddock(ctx, "OutOfMemory", "jobs", "-n", namespace, "--failed"))
}

// paddock prints the command and its output, once that has the word. The operator takes some seconds to publish a job.
func (d demo) paddock(ctx context.Context, word string, args ...string) error {
	var output []byte
	err := harness.Until(ctx, patience, "paddock says "+word, func() bool {
		output, _ = d.Command(ctx, "paddock", args...).CombinedOutput() // Its exit code is part of its answer.
		return strings.Contains(string(output), word)
	})
	fmt.Printf("\n$ paddock %s\n%s", strings.Join(args, " "), output)
	return err
}
