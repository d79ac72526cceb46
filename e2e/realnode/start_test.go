//go:build realnode

package realnode

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/paddock/paddock/api/v1alpha1"
)

const startSamples = 7

// BenchmarkStart times the way from a queued job to its first step, from zero, on an otherwise idle node.
func BenchmarkStart(b *testing.B) {
	s := install(b)
	s.kubectl("taint", "node", nodeName, "reserved-")
	s.followEvents()
	bare := s.medianOf("A bare pod with a JIT config", s.startBarePod)
	plain := s.timePool("A scale set without Docker", "plain", "registration: ScaleSet,"+noDocker)
	docker := s.timePool("A scale set with rootless Docker", "docker", "registration: ScaleSet,")
	daemon := s.medianOf("The rootless daemon by itself", s.daemonStarter())
	s.timePool("A token and Summerwind's image, without Docker", "token", noDocker)
	s.timePool("A token and Summerwind's image, with rootless Docker", "token-docker", "")
	fmt.Printf("Without Docker: %.2f times the bare pod (target: at most 1.3)\n", plain.Seconds()/bare.Seconds())
	fmt.Printf("With Docker: %.2f s more than the bare pod and the daemon (target: at most 3)\n", (docker - bare - daemon).Seconds())
}

func (s site) medianOf(what string, sample func() time.Duration) time.Duration {
	var times []time.Duration
	for i := range startSamples {
		s.untilOutput("No resources found", "get", "pods")
		// The kubelet looks at its containers once a second, so the samples are spread over that second.
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(2*time.Second + time.Duration(i)*time.Second/startSamples)))
		times = append(times, sample())
	}
	slices.Sort(times)
	fmt.Printf("%-54s %.2f s, from %.2f to %.2f\n", what+":", times[startSamples/2].Seconds(), times[0].Seconds(), times[startSamples-1].Seconds())
	return times[startSamples/2]
}

// timeFirstStep queues a job, and lets start bring a runner.
func (s site) timeFirstStep(label string, start func()) time.Duration {
	began := time.Now()
	job := s.queue(label, steps("true"))
	start()
	// The agent stamps each line of a log, and this one is the step's first.
	stamp := regexp.MustCompile(`(\d{4}-\S+Z) ##\[group\]Run true`).FindStringSubmatch(s.await(job))
	require.NotNil(s, stamp)
	at, err := time.Parse(time.RFC3339Nano, stamp[1])
	require.NoError(s, err)
	return at.Sub(began)
}

func (s site) timePool(what, name, config string) time.Duration {
	s.apply(fmt.Sprintf(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: HorizontalRunnerAutoscaler, metadata: {name: %[1]s}, spec: {
		scaleTargetRef: {kind: RunnerSet, name: %[1]s}, minReplicas: 0, maxReplicas: 1, scaleDownDelaySecondsAfterScaleOut: 0,
		scaleUpTriggers: [{githubEvent: {workflowJob: {}}}]}}`, name))
	s.apply(fmt.Sprintf(`{apiVersion: actions.summerwind.dev/v1alpha1, kind: RunnerSet, metadata: {name: %[1]s},
		spec: {%[2]s organization: acme, labels: [%[1]s]}}`, name, config))
	s.kubectl("wait", "--for=condition=Ready", "runnerset/"+name, "hra/"+name, "--timeout=3m")
	return s.medianOf(what, func() time.Duration { return s.timeFirstStep(name, func() {}) })
}

func (s site) createPod(pod *corev1.Pod) (remove func()) {
	pods := s.Clientset.CoreV1().Pods(s.namespace)
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever
	_, err := pods.Create(s.Context(), pod, metav1.CreateOptions{})
	require.NoError(s, err)
	return func() { require.NoError(s, pods.Delete(s.Context(), pod.Name, metav1.DeleteOptions{})) }
}

// startBarePod is the least that anything could do: it asks for a JIT config, and starts the agent from the node's image.
func (s site) startBarePod() time.Duration {
	var remove func()
	defer func() { remove() }()
	return s.timeFirstStep("bare", func() {
		request, err := http.NewRequestWithContext(s.Context(), http.MethodPost, githubURL+"/api/v3/orgs/acme/actions/runners/generate-jitconfig",
			strings.NewReader(`{"name": "bare", "runner_group_id": 1, "labels": ["bare"], "work_folder": "_work"}`))
		require.NoError(s, err)
		request.Header.Set("Authorization", "Bearer "+s.github.AddToken("acme"))
		response, err := http.DefaultClient.Do(request)
		require.NoError(s, err)
		defer response.Body.Close()
		var answer struct {
			Config string `json:"encoded_jit_config"`
		}
		require.NoError(s, json.NewDecoder(response.Body).Decode(&answer))
		remove = s.createPod(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "bare"}, Spec: corev1.PodSpec{
			AutomountServiceAccountToken: new(false),
			Containers: []corev1.Container{{
				Name: "runner", Image: officialImage, ImagePullPolicy: corev1.PullNever, Command: []string{"/home/runner/run.sh", "--jitconfig", answer.Config},
			}},
		}})
	})
}

// daemonStarter runs the sidecar of an injected pod by itself, and has it time its daemon until that answers.
func (s site) daemonStarter() func() time.Duration {
	output, err := s.Kubectl(s.Context(), `{apiVersion: v1, kind: Pod, metadata: {name: daemon, labels: {actions.summerwind.dev/runner: "true"},
		annotations: {actions.summerwind.dev/runner-config: "organization: acme"}}, spec: {containers: [{name: runner, image: '`+summerwindImage+`'}]}}`,
		"-n", s.namespace, "create", "--dry-run=server", "-o=json", "-f", "-")
	require.NoError(s, err)
	var injected corev1.Pod
	require.NoError(s, json.Unmarshal([]byte(output), &injected))
	docker := v1alpha1.FindContainer(injected.Spec.InitContainers, v1alpha1.ContainerDocker)
	docker.Command = []string{"sh", "-c", `now() { cut -d ' ' -f 1 /proc/uptime; }
began=$(now)
dockerd-entrypoint.sh "$@" &
until docker --host=unix:///paddock-run/docker.sock version; do usleep 50000; done > /dev/null 2>&1
echo "from $began to $(now)."`, "sh"}
	docker.RestartPolicy, docker.StartupProbe = nil, nil
	return func() time.Duration {
		defer s.createPod(&corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: "daemon", Annotations: injected.Annotations},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{*docker}, Volumes: injected.Spec.Volumes},
		})()
		s.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/daemon", "--timeout=3m")
		stamps := regexp.MustCompile(`from (\S+) to (\S+)\.`).FindStringSubmatch(s.kubectl("logs", "daemon"))
		require.NotNil(s, stamps)
		began, _ := strconv.ParseFloat(stamps[1], 64)
		ended, _ := strconv.ParseFloat(stamps[2], 64)
		return time.Duration((ended - began) * float64(time.Second))
	}
}
