// Package arcvalues turns values for the controller charts of actions-runner-controller (ARC), of either
// mode and any version, into values for Paddock's chart.
package arcvalues

import (
	"fmt"
	"slices"
	"strings"
)

// Note is about one of ARC's values. It never repeats the value, which may be a secret.
type Note struct {
	// Path is where the value was written. It is empty for a note on the whole.
	Path, Text string
	// IsError is true if the value is of no use to either chart, and must be corrected.
	IsError bool
	// Line is that of the Path, if the values are a File's.
	Line int
}

// Result is Paddock's values, and what became of the rest.
type Result struct {
	Values Values
	Notes  []Note
}

type conversion struct {
	Result
	// origins maps the path of a value that has moved to the one at which it was written.
	origins map[string]string
}

// Convert takes the values over, and changes them.
func Convert(values Values) Result {
	c := &conversion{Result: Result{Values: values}, origins: map[string]string{}}
	if has(values, teamsURL) {
		return Result{Values: Values{}, Notes: []Note{{Text: "these are a team's values for the chart " +
			"gha-runner-scale-set, which need no conversion; give the values of ARC's controller"}}}
	}
	c.detectMode()
	c.dropImage()
	c.moveRenamed()
	c.convertMetrics()
	c.convertReceiver()
	c.dropUnused()
	c.fit(c.Values, chartSchema(), "")
	c.keepWorking()
	c.convertSelectors()
	c.keepReliance()
	return c.Result
}

// origin is the path at which a value was written.
func (c *conversion) origin(path string) string {
	for to, from := range c.origins {
		if rest, ok := strings.CutPrefix(path, to); ok && (rest == "" || rest[0] == '.' || rest[0] == '[') {
			return from + rest
		}
	}
	return path
}

func (c *conversion) note(path, format string, args ...any) {
	c.Notes = append(c.Notes, Note{Path: c.origin(path), Text: fmt.Sprintf(format, args...)})
}

func (c *conversion) fail(path, format string, args ...any) {
	c.note(path, format, args...)
	c.Notes[len(c.Notes)-1].IsError = true
}

func (c *conversion) drop(path, why string) {
	if !isEmpty(Take(c.Values, path)) {
		c.note(path, "left out: %s", why)
	}
}

func (c *conversion) move(from, to string) {
	if value := Take(c.Values, from); !isEmpty(value) {
		c.origins[to] = c.origin(from)
		Set(c.Values, to, value)
	}
}

func (c *conversion) hasAny(paths ...string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return has(c.Values, path) })
}

func (c *conversion) detectMode() {
	switch image := Get[string](c.Values, "image.repository"); {
	case strings.Contains(image, legacyChart):
	case strings.Contains(image, scaleSetChart),
		c.hasAny("flags", "pprof", "volumes", "volumeMounts", "controller.manager", "controller.pod",
			"controller.replicaCount", "metrics.controllerManagerAddr", "metrics.listenerAddr"):
		Set(c.Values, "scaleSets.enabled", true)
	case !c.hasAny("scaleSets", "authSecret", "githubWebhookServer", "syncPeriod", "scope", "certManagerEnabled"):
		c.note("", "if these values are for ARC's scale-set controller, also set scaleSets.enabled: true")
	}
}

// dropImage goes by the name, since a copy of ARC's image can be called anything.
func (c *conversion) dropImage() {
	if strings.HasSuffix(Get[string](c.Values, "image.repository"), "paddock") {
		return
	}
	for _, path := range []string{
		"image.repository", "image.tag", "githubWebhookServer.image", "controller.manager.container.image",
	} {
		c.drop(path, "it belongs to ARC's image; set image.repository and image.tag to your copy of Paddock's")
	}
}

func (c *conversion) moveRenamed() {
	c.move("controller.manager.config", "flags")
	for _, renamed := range renames {
		c.move(renamed.from, renamed.to)
	}
	if Get[string](c.Values, "flags.watchSingleNamespace") != "" {
		Set(c.Values, "scope.singleNamespace", true)
	}
	c.move("flags.watchSingleNamespace", "scope.watchNamespace")
	for _, flag := range flags {
		if value := Take(c.Values, flag.from); !isEmpty(value) {
			Set(c.Values, "extraArgs", append(Get[[]any](c.Values, "extraArgs"), fmt.Sprintf("%s=%v", flag.to, value)))
		}
	}
	if namespace := Get[string](c.Values, "namespaceOverride"); namespace != "" &&
		Get[bool](c.Values, "scope.singleNamespace") && Get[string](c.Values, "scope.watchNamespace") == "" {
		Set(c.Values, "scope.watchNamespace", namespace)
	}
}

func (c *conversion) convertMetrics() {
	if enable, isSwitch := Get[any](c.Values, "metrics.serviceMonitor").(bool); isSwitch {
		Set(c.Values, "metrics.serviceMonitor", Values{"enable": enable})
	}
	c.move("metrics.serviceMonitorLabels", "metrics.serviceMonitor.labels")
	for _, path := range []string{"kube_rbac_proxy.enabled", "metrics.proxy.enabled"} {
		if isOn := Take(c.Values, path); isOn == false || isOn == "false" {
			c.tellScrapers(path)
		}
	}
	address, _ := Take(c.Values, "metrics.controllerManagerAddr").(string)
	if i := strings.LastIndex(address, ":"); i >= 0 {
		if port, isNumber := parseScalar(address[i+1:], "integer"); isNumber {
			Set(c.Values, "metrics.port", port)
			c.tellScrapers("metrics.controllerManagerAddr")
		}
	}
}

// tellScrapers is for a value by which ARC served its metrics to anyone, and so to every job.
func (c *conversion) tellScrapers(path string) {
	if Get[any](c.Values, "metrics.secure") != false {
		c.note(path, "Paddock's metrics name every team's pools, so a scraper must use HTTPS, and the token of an "+
			"account that is bound to the ClusterRole paddock-metrics-reader; "+
			"metrics.serviceMonitor.enable sets up all but that binding")
	}
}

func (c *conversion) dropUnused() {
	for _, group := range unused {
		for _, path := range group.paths {
			c.drop(path, group.why)
		}
	}
	for _, emptied := range []string{"flags", "controller", "pprof"} {
		if isEmpty(c.Values[emptied]) {
			delete(c.Values, emptied)
		}
	}
}
