// Command metricnames prints the name of each metric, and name{label} for each of its labels.
// A scrape would not do, since it leaves out the metrics that have no series yet.
package main

import (
	"fmt"
	"log"
	"regexp"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	_ "github.com/paddock/paddock/internal/base/metrics" // It registers them.
)

// A description shows its parts only as text.
var parts = regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{([\w,]*)\}`)

func main() {
	descriptions := make(chan *prometheus.Desc)
	go func() {
		metrics.Registry.(prometheus.Collector).Describe(descriptions)
		close(descriptions)
	}()
	for description := range descriptions {
		match := parts.FindStringSubmatch(description.String())
		if match == nil {
			log.Fatalf("cannot read %s", description)
		}
		fmt.Println(match[1])
		for label := range strings.FieldsFuncSeq(match[2], func(r rune) bool { return r == ',' }) {
			fmt.Printf("%s{%s}\n", match[1], label)
		}
	}
}
