package main

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/paddock/paddock/api/v1alpha1"
	"github.com/paddock/paddock/e2e/githubsim"
	"github.com/paddock/paddock/internal/pods/kinds"
	"github.com/paddock/paddock/internal/pods/podtemplate"
	"github.com/paddock/paddock/internal/pods/runnerpod"
)

// admission sends a RunnerSet's pod, with the Docker sidecar, straight to the mutating webhook.
func (b *bench) admission() error {
	const callers, each = 50, 200
	set := &v1alpha1.RunnerSet{ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: "ci"}}
	set.Spec.Repository = "acme/app"
	pod := kinds.Of(set).FirstPod(podtemplate.Defaults{RunnerImage: "runner"})
	review, err := json.Marshal(admissionv1.AdmissionReview{
		TypeMeta: metav1.TypeMeta{APIVersion: "admission.k8s.io/v1", Kind: "AdmissionReview"},
		Request: &admissionv1.AdmissionRequest{
			UID: "1", Namespace: "team", Operation: admissionv1.Create,
			Object: runtime.RawExtension{Object: pod},
		},
	})
	if err = errors.Join(err, b.AddTeam(b.ctx, "team", "acme/*")); err != nil {
		return err
	}
	var (
		failures atomic.Int64
		done     sync.WaitGroup
	)
	cpu := b.cpu()
	for range callers {
		caller := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
		done.Go(func() {
			for range each {
				if !isPatched(caller.Post("https://"+b.Replicas[0].Admission+"/mutate-pod", "application/json",
					bytes.NewReader(review))) {
					failures.Add(1)
				}
			}
		})
	}
	done.Wait()
	fmt.Printf("%d requests from %d callers: %d errors, %.2f ms of CPU each (target: under 1)\n",
		callers*each, callers, failures.Load(), (b.cpu()-cpu).Seconds()*1000/(callers*each))
	return nil
}

func isPatched(response *http.Response, err error) bool {
	if err != nil {
		return false
	}
	defer response.Body.Close()
	// The API server keeps its connections. A body that is not read to its end would cost each request a handshake.
	body, err := io.ReadAll(response.Body)
	var answer admissionv1.AdmissionReview
	return err == nil && json.Unmarshal(body, &answer) == nil && answer.Response.Allowed &&
		len(answer.Response.Patch) > 0
}

const autoscaled = `{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler,
	metadata: {name: ci, namespace: team}, spec: {
  scaleTargetRef: {kind: RunnerSet, name: ci}, minReplicas: 0, maxReplicas: 50,
	scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}}`

// autoscale times the way from a "queued" delivery to an ungated pod, starting from zero.
func (b *bench) autoscale() error {
	const samples = 21
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme/*"), b.addSet("team", "ci", "acme/app", 0)); err != nil {
		return err
	}
	if _, err := b.Kubectl(b.ctx, autoscaled, "apply", "-f", "-"); err != nil {
		return err
	}
	b.GitHub.SetHook(b.Hook)
	var times []time.Duration
	for i := range samples {
		b.pause(time.Second)
		began := time.Now()
		b.GitHub.Queue(githubsim.Job{Repository: "acme/app", Labels: []string{"self-hosted"}, Duration: githubsim.Held})
		if err := b.until("a pod is ungated", func() bool {
			pod := &corev1.Pod{}
			return b.Client.Get(b.ctx, client.ObjectKey{Namespace: "team", Name: fmt.Sprint("ci-", i)}, pod) == nil &&
				!runnerpod.IsGated(&pod.Spec)
		}); err != nil {
			return err
		}
		times = append(times, time.Since(began))
	}
	slices.Sort(times)
	fmt.Printf("From a delivery to an ungated pod, %d times: median %.3f s (target: under 0.5), slowest %.3f s\n",
		samples, times[samples/2].Seconds(), times[samples-1].Seconds())
	return nil
}

// failover times the way from kill -9 of the leader to a new runner, which only a leader can ungate.
func (b *bench) failover() error {
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme"), b.addSet("team", "before", "acme", 1),
		b.untilOnline(1)); err != nil {
		return err
	}
	if _, err := b.StartReplica(b.ctx); err != nil {
		return err
	}
	b.Replicas[0].Kill()
	began := time.Now()
	err := errors.Join(b.until("a set is admitted", func() bool { return b.addSet("team", "after", "acme", 1) == nil }),
		b.untilOnline(2))
	fmt.Printf("A new runner is online %.1f s after kill -9 of the leader (target: within 20)\n",
		time.Since(began).Seconds())
	return err
}
