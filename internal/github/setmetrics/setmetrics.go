// Package setmetrics serves actions-runner-controller's gha_ metrics for each AutoscalingRunnerSet.
// A set chooses its own labels and buckets, so these cannot be declared once, as those of package metrics are.
package setmetrics

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/paddock/paddock/api/githubv1alpha1"
	"github.com/paddock/paddock/internal/github"
)

// Collector holds the metrics of all sets.
type Collector struct {
	// Namespace is the operator's.
	Namespace string

	// sets holds a *Set for each object's name.
	sets sync.Map
}

// Describe sends nothing, which lets the labels of one metric differ from set to set.
func (*Collector) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (c *Collector) Collect(out chan<- prometheus.Metric) {
	for _, entry := range c.sets.Range {
		set, _ := entry.(*Set)
		set.collect(out, c.Namespace)
	}
}

// For returns an object's metrics. Those of its jobs start again when its listenerMetrics change.
func (c *Collector) For(object *githubv1alpha1.AutoscalingRunnerSet) *Set {
	entry, _ := c.sets.LoadOrStore(types.NamespacedName{Namespace: object.Namespace, Name: object.Name}, &Set{})
	set, _ := entry.(*Set)
	set.shape(object)
	return set
}

// Forget removes an object's series.
func (c *Collector) Forget(name types.NamespacedName) { c.sets.Delete(name) }

// Sizes are what the operator knows of a set.
type Sizes struct {
	githubv1alpha1.Summary
	Min, Max, Desired int32
	IsListening       bool
}

// Set holds one object's metrics.
type Set struct {
	mu     sync.Mutex
	labels prometheus.Labels
	asked  *githubv1alpha1.Metrics
	jobs   map[string]*jobMetric

	sizes      Sizes
	statistics github.Statistics
}

func (s *Set) shape(object *githubv1alpha1.AutoscalingRunnerSet) {
	s.mu.Lock()
	defer s.mu.Unlock()
	config := object.Config()
	organization, repository, _ := strings.Cut(config.Organization+config.Repository, "/")
	s.labels = prometheus.Labels{
		"name": object.Name, "namespace": object.Namespace, "enterprise": config.Enterprise,
		"organization": organization, "repository": repository,
	}
	asked := cmp.Or(object.Spec.ListenerMetrics, githubv1alpha1.DefaultMetrics())
	if reflect.DeepEqual(asked, s.asked) {
		return
	}
	s.asked, s.jobs = asked.DeepCopy(), newJobMetrics(asked, s.identity())
}

// identity is on every series that a listener pod would have served. It keeps those of two sets apart, under the
// names that scraping gives to that pod's labels, and that dashboards therefore filter by.
func (s *Set) identity() prometheus.Labels {
	return prometheus.Labels{
		"actions_github_com_scale_set_name":      s.labels["name"],
		"actions_github_com_scale_set_namespace": s.labels["namespace"],
	}
}

// Resize records the sizes.
func (s *Set) Resize(sizes Sizes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sizes = sizes
}

// Observe records a message of the set's session.
func (s *Set) Observe(message *github.Message) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.statistics = ptr.Deref(message.Statistics, s.statistics)
	for _, notice := range message.Notices {
		s.observeJob(notice)
	}
}

func (s *Set) collect(out chan<- prometheus.Metric, operatorNamespace string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.asked == nil { // For has yet to shape it.
		return
	}
	gauge := func(name, help string, value int32, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(name, help, nil, labels), prometheus.GaugeValue,
			float64(value))
	}
	ofListener := func(name, help string, value int32) {
		if metric, isAsked := s.asked.Gauges[name]; isAsked {
			labels := s.identity()
			for _, label := range labelsOf(metric) {
				labels[label] = s.labels[label]
			}
			gauge(name, help, value, labels)
		}
	}
	ofListener(githubv1alpha1.MetricAssignedJobs, "Jobs that GitHub has assigned to a set.", s.statistics.AssignedJobs)
	ofListener(githubv1alpha1.MetricRunningJobs, "A set's jobs that have started.", s.statistics.RunningJobs)
	ofListener(githubv1alpha1.MetricRegisteredRunners, "A set's runners at GitHub.", s.statistics.RegisteredRunners)
	ofListener(githubv1alpha1.MetricBusyRunners, "A set's runners that have a job.", s.statistics.BusyRunners)
	ofListener(githubv1alpha1.MetricIdleRunners, "A set's runners that wait for a job.", s.statistics.IdleRunners)
	ofListener(githubv1alpha1.MetricMinRunners, "A set's minRunners.", s.sizes.Min)
	ofListener(githubv1alpha1.MetricMaxRunners, "A set's maxRunners.", s.sizes.Max)
	ofListener(githubv1alpha1.MetricDesiredRunners, "The runners that a set should have.", s.sizes.Desired)

	gauge("gha_controller_pending_ephemeral_runners", "A set's pods whose runner has not started.",
		s.sizes.PendingEphemeralRunners, s.labels)
	gauge("gha_controller_running_ephemeral_runners", "A set's pods whose runner has started.",
		s.sizes.RunningEphemeralRunners, s.labels)
	gauge("gha_controller_failed_ephemeral_runners", "A set's pods that have failed and are not gone yet.",
		s.sizes.FailedEphemeralRunners, s.labels)
	// A listener's namespace is the controller's.
	listener, listening := s.identity(), int32(0)
	maps.Copy(listener, s.labels)
	if listener["namespace"] = operatorNamespace; s.sizes.IsListening {
		listening = 1
	}
	gauge("gha_controller_running_listeners", "1 while a set's messages are being read.", listening, listener)

	for _, metric := range s.jobs {
		metric.Collect(out)
	}
}

// labelsOf leaves out the labels that are unknown or repeated. The metric may be nil.
func labelsOf(metric *githubv1alpha1.Metric) []string {
	return slices.DeleteFunc(githubv1alpha1.MetricLabels(), func(label string) bool {
		return metric == nil || !slices.Contains(metric.Labels, label)
	})
}
