package arcvalues

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

const nameLabel, instanceLabel = "app.kubernetes.io/name", "app.kubernetes.io/instance"

// requirementsOf reads a label selector. It has none if that is something else, or selects everything.
func requirementsOf(value any) labels.Requirements {
	var written metav1.LabelSelector
	if json.Unmarshal([]byte(asJSON(value)), &written) != nil {
		return nil
	}
	selector, err := metav1.LabelSelectorAsSelector(&written)
	if err != nil {
		return nil
	}
	requirements, _ := selector.Requirements()
	return requirements
}

// asksFor reports whether a requirement selects pods by a label, with any value that passes the test.
func asksFor(r labels.Requirement, test func(value string) bool) bool {
	return (r.Operator() == selection.Equals || r.Operator() == selection.In) &&
		slices.ContainsFunc(r.ValuesUnsorted(), test)
}

func isARCsName(value string) bool {
	return isARC(value) || strings.Contains(value, "gha-rs-controller")
}

func namesARC(r labels.Requirement) bool { return asksFor(r, isARCsName) }

// convertSelectors aims at Paddock's pods what kept ARC's replicas apart. A selector that matches nothing is no error
// to Kubernetes, and such a constraint would also take the place of the chart's own.
func (c *conversion) convertSelectors() {
	own := labels.Set{}
	for _, path := range []string{"podLabels", "labels"} {
		for key, value := range Get[Values](c.Values, path) {
			own[key] = fmt.Sprint(value)
		}
	}
	own[nameLabel], own[instanceLabel] = "paddock", "paddock"
	for _, key := range []string{"affinity", "topologySpreadConstraints"} {
		walk(c.Values[key], key, func(path string, value any) {
			if term, isMap := value.(Values); isMap && has(term, "labelSelector") {
				c.convertSelector(term, path+".labelSelector", own, key != "affinity")
			}
		})
	}
}

// convertSelector knows that a constraint on spreading is nearly always meant for the pods that have it.
func (c *conversion) convertSelector(term Values, path string, own labels.Set, isForItself bool) {
	isARCs := func(value string) bool { return isARCsName(value) || value == Get[string](c.Values, "nameOverride") }
	isSure, mayBe, hasOthers := false, false, false
	for _, r := range requirementsOf(term["labelSelector"]) {
		switch {
		case r.Matches(own):
		case asksFor(r, isARCs):
			isSure, hasOthers = true, hasOthers || asksFor(r, func(value string) bool { return !isARCs(value) })
		case r.Key() != nameLabel && (strings.HasPrefix(r.Key(), "app.kubernetes.io/") || r.Key() == "control-plane"):
			isSure, mayBe = isSure || isForItself, true
		default:
			hasOthers = true
		}
	}
	switch {
	case isSure && !hasOthers:
		term["labelSelector"] = Values{"matchLabels": Values{nameLabel: "paddock"}}
		c.note(path, "it selected ARC's controller, and now selects Paddock's pods")
	case isSure, mayBe && !hasOthers, isForItself && hasOthers:
		c.note(path, "it matches none of Paddock's pods; if it is meant for ARC's controller, select %s: paddock",
			nameLabel)
	}
}
