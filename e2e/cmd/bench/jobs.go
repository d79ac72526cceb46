package main

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"time"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/paddock/paddock/e2e/githubsim"
)

const runners, jobCount = 100, 300

// throughput is one run of the work: 100 runners without Docker, then 300 one-second jobs.
type throughput struct {
	start         time.Duration
	perSecond     float64
	operator, all map[string]int
	requests      []githubsim.Request
}

func (b *bench) jobs() error {
	if err := errors.Join(b.AddTeam(b.ctx, "team", "acme/*"), b.prepareFloor()); err != nil {
		return err
	}
	floor, err := b.measure("acme/floor", runners, jobCount, func() error {
		_, err := b.Kubectl(b.ctx, "", "-n", "floor", "scale", "statefulset/floor", fmt.Sprint("--replicas=", runners))
		return err
	})
	if err != nil {
		return err
	}
	paddock, err := b.measure("acme/app", 2*runners, jobCount, func() error {
		return b.addSet("team", "ci", "acme/app", runners)
	})
	if err != nil {
		return err
	}
	row := func(name, target string, value func(throughput) float64) {
		fmt.Printf("%-30s %8.2f %8.2f   %s\n", name, value(floor), value(paddock), target)
	}
	fmt.Printf("%-30s %8s %8s   %s\n", "", "Floor", "Paddock", "Target")
	row("0 to 100 registered, seconds", fmt.Sprintf("at most %.2f", 1.15*floor.start.Seconds()),
		func(t throughput) float64 { return t.start.Seconds() })
	row("Jobs a second", fmt.Sprintf("at least %.2f", 1.5*floor.perSecond), func(t throughput) float64 {
		return t.perSecond
	})
	row("Operator's writes a job", "at most 2.5", func(t throughput) float64 { return total(t.operator) / jobCount })
	row("All writes a job", "at most 4", func(t throughput) float64 { return total(t.all) / jobCount })
	row("GitHub calls a job", "at most 0.05", func(t throughput) float64 {
		return float64(len(t.requests)) / jobCount
	})
	fmt.Printf("%-30s %8s %8.1f   at most 50 (%.1f are the program's file)\n", "Peak memory, MiB", "",
		b.memory("VmHWM"), b.memory("RssFile"))
	fmt.Println("Paddock's run, all writes:", paddock.all)
	return nil
}

// measure counts from the first job until the last has ended and the pool is whole
// again, so that each job pays for one pod.
func (b *bench) measure(repository string, online, jobs int, create func() error) (result throughput, err error) {
	b.pause(refill)
	if err := create(); err != nil {
		return result, err
	}
	began := time.Now()
	if err := b.untilOnline(online); err != nil {
		return result, err
	}
	result.start = time.Since(began)
	b.pause(refill)

	began, requests, ended := time.Now(), len(b.GitHub.Requests()), len(b.GitHub.Jobs(githubsim.StatusCompleted))
	for range jobs {
		b.GitHub.Queue(githubsim.Job{Repository: repository, Labels: []string{"self-hosted"}, Duration: time.Second})
	}
	err = errors.Join(
		b.until("the jobs have ended", func() bool {
			return len(b.GitHub.Jobs(githubsim.StatusCompleted)) == ended+jobs
		}),
		b.untilOnline(online))
	result.perSecond, result.requests = float64(jobs)/time.Since(began).Seconds(), b.GitHub.Requests()[requests:]
	if err == nil {
		result.operator, result.all, err = b.writes(began, time.Now())
	}
	return result, err
}

const floorManifest = `
{apiVersion: v1, kind: Namespace, metadata: {name: floor}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: floor}, webhooks: [{
  name: floor.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: %q, caBundle: %s},
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: floor}},
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}]}
---
{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: floor, namespace: floor}, spec: {
  replicas: 0, podManagementPolicy: Parallel, updateStrategy: {type: OnDelete}, selector: {matchLabels: {app: floor}},
  template: {metadata: {labels: {app: floor}}, spec: {
		containers: [{name: runner, image: summerwind/actions-runner, env: [
    {name: RUNNER_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: RUNNER_REPO, value: acme/floor},
    {name: RUNNER_EPHEMERAL, value: "true"}, {name: GITHUB_URL, value: "%s/"}, {name: RUNNER_TOKEN, value: %s}]}]}}}}
`

// prepareFloor makes a bare StatefulSet, at zero, whose pods get nothing but restartPolicy: Never.
func (b *bench) prepareFloor() error {
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) == nil {
			review.Request, review.Response = nil, &admissionv1.AdmissionResponse{
				UID: review.Request.UID, Allowed: true, PatchType: new(admissionv1.PatchTypeJSONPatch),
				Patch: []byte(`[{"op": "replace", "path": "/spec/restartPolicy", "value": "Never"}]`),
			}
			_ = json.NewEncoder(w).Encode(review)
		}
	}))
	ca, _ := json.Marshal(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
	_, err := b.Kubectl(b.ctx, fmt.Sprintf(floorManifest, server.URL, ca, b.GitHubURL,
		b.GitHub.RegistrationToken("acme/floor")), "apply", "-f", "-")
	return err
}
