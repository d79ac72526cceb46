// Command demo runs Paddock on a local cluster, with the examples, and shows it at work.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/cluster"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/e2e/harness"
	"github.com/paddock/paddock/e2e/nodesim"
)

const (
	namespace = "team"
	patience  = 3 * time.Minute

	introduction = `Real:      etcd, kube-apiserver, kube-controller-manager, kube-scheduler, kubectl,
           the paddock binary, GitHub's runner agent for one job, and BuildKit's Go client for the cache.
Simulated: GitHub, the nodes, and the agent for the other jobs. No container runs, and nothing reaches github.com.
Made up:   the prices, and the usage of the days before today.`

	realManifest = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: real}
spec:
  repository: acme/app
  autoscaling: {maxReplicas: 1}
  image: ` + nodesim.ImageRealOfficial + `
  dockerEnabled: false
`
	realStep = `echo "Hello from $RUNNER_NAME, in $(basename "$PWD"). Six times seven is $((6 * 7))."`

	badManifest = `apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: refused}
spec:
  repository: https://github.com/acme/app.git
  autoscaling: {maxReplicas: 20}
  replicas: 2
  sizes: [small, huge]
`
)

// The label of each of the other examples' runners.
var labels = []string{"docker", "plain", "kubernetes-mode", "single", "dind", "build", "jit", "autoscaled"}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, os.Getenv("DEMO_ONCE") == "1")
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

type demo struct{ *harness.Installation }

func run(ctx context.Context, once bool) error {
	ctx, stop := context.WithCancel(ctx) // That ends the dashboard.
	defer stop()
	fmt.Println(introduction)
	heading("Starting the cluster and the operator")
	world, err := harness.Start(ctx, cluster.Options{})
	if err != nil {
		return err
	}
	defer world.Stop()
	installation, err := world.Install(ctx, harness.Options{
		OptIn: v1alpha1.DefaultOptInValue,
		Values: []string{
			"rbac.allowGrantingKubernetesContainerModePermissions=true", "githubWebhookServer.enabled=true",
			"prices.cpu=0.035", "prices.memory=0.0045",
		},
	})
	if err != nil {
		return err
	}
	defer installation.Uninstall(context.WithoutCancel(ctx))
	d := demo{installation}
	for _, step := range []func(context.Context) error{
		d.addTeam, d.followJobs, d.runRealJob, d.applyExamples, d.runJobs, d.askWhy, d.useCache, d.showRefusal,
	} {
		if err := step(ctx); err != nil {
			return fmt.Errorf("%w\n\nThe operator's log:\n%s", err, d.Log())
		}
	}
	link, err := d.fillDashboard(ctx)
	if file := os.Getenv("DEMO_SCREENSHOT"); err == nil && file != "" {
		err = d.takeScreenshot(ctx, link, file)
	}
	if err != nil {
		return err
	}
	heading("The cluster is yours")
	fmt.Printf("  The dashboard: %s\n\n", link)
	fmt.Printf("  export KUBECONFIG=%s PATH=$PWD/bin:$PATH\n  paddock status -n %[2]s -w\n  kubectl -n %[2]s get "+
		"runnersets,pods\n", d.Kubeconfig, namespace)
	if once {
		fmt.Println("\nDEMO_ONCE is set, so it is removed now.")
	} else {
		fmt.Println("\nA job arrives every ten seconds. Ctrl-C stops and removes everything.")
		d.keepBusy(ctx)
	}
	return nil
}

func heading(text string) { fmt.Printf("\n== %s\n", text) }

// kubectl prints the command and its output.
func (d demo) kubectl(ctx context.Context, stdin string, args ...string) error {
	fmt.Printf("\n$ kubectl %s\n", strings.Join(args, " "))
	command := d.Command(ctx, "kubectl", append(args, "-n", namespace)...)
	command.Stdin, command.Stdout, command.Stderr = strings.NewReader(stdin), os.Stdout, os.Stdout
	return command.Run()
}

func (d demo) addTeam(ctx context.Context) error {
	if _, err := d.StartReplica(ctx); err != nil {
		return err
	}
	d.GitHub.SetHook(d.Hook)
	heading("An administrator has opted in namespace " + namespace + " for the scopes acme and acme/*")
	return d.AddTeam(ctx, namespace, "acme, acme/*")
}

func (d demo) applyExamples(ctx context.Context) error {
	heading("The other examples: fixed pools with a token, a plain StatefulSet, and ARC's kinds")
	return errors.Join(
		d.kubectl(ctx, "", "apply", "-f", "manifests/examples"),
		d.waitFor(ctx, "condition=Ready", "runnersets", "--all"),
		d.kubectl(ctx, "", "get", "runnersets"))
}

func (d demo) queue(duration time.Duration, label string) int64 {
	return d.GitHub.Queue(githubsim.Job{
		Repository: "acme/app", Labels: []string{label}, Duration: duration, Container: "alpine",
		Name: jobNames[len(d.GitHub.Jobs(""))%len(jobNames)],
	})
}

// await prints each job's result, and fails unless all succeeded.
func (d demo) await(ctx context.Context, ids []int64) error {
	for _, id := range ids {
		if err := harness.Until(ctx, patience, "a job ends",
			func() bool { return d.GitHub.Job(id).Status == githubsim.StatusCompleted }); err != nil {
			return err
		}
		job := d.GitHub.Job(id)
		fmt.Printf("  %-16s %s on %s\n", job.Labels[len(job.Labels)-1], job.Conclusion, job.Runner)
		if job.Conclusion != "success" {
			return fmt.Errorf("a job failed: %s", job.Error)
		}
	}
	return nil
}

func (d demo) runRealJob(ctx context.Context) error {
	heading("A job on GitHub's real runner agent, in a scale set that starts from zero")
	fmt.Print("\n", realManifest)
	id := d.GitHub.Queue(githubsim.Job{
		Repository: "acme/app", Labels: []string{"real"}, Steps: []string{realStep},
	})
	if err := errors.Join(d.kubectl(ctx, realManifest, "apply", "-f", "-"), d.await(ctx, []int64{id})); err != nil {
		return errors.Join(err,
			d.kubectl(ctx, "", "get", "runnerset", "real", "-o", "jsonpath={.status.conditions[0].message}"))
	}
	fmt.Printf("\nThe job's log:\n%s\n", strings.TrimPrefix(d.GitHub.Job(id).Log, "\ufeff"))
	return nil
}

func (d demo) runJobs(ctx context.Context) error {
	heading("Two jobs for each example. Each gets a clean pod, except on the persistent runner")
	var ids []int64
	for _, label := range labels {
		ids = append(ids, d.queue(time.Second, label), d.queue(time.Second, label))
	}
	return d.await(ctx, ids)
}

func (d demo) showRefusal(ctx context.Context) error {
	heading("A manifest with mistakes is refused, with the fix for each")
	fmt.Print("\n", badManifest)
	if d.kubectl(ctx, badManifest, "apply", "-f", "-") == nil {
		return errors.New("the bad manifest was accepted")
	}
	return nil
}

func (d demo) keepBusy(ctx context.Context) {
	all, ticker := append([]string{"ci-small", "ci-large"}, labels...), time.NewTicker(10*time.Second)
	defer ticker.Stop()
	for i := 0; ; i++ {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
			d.queue(45*time.Second, all[i%len(all)])
		}
	}
}
