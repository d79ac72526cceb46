package harness

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Scrape is the text of the replica's metrics, if it serves them in the clear.
func (r *Replica) Scrape() (string, error) {
	if r.inProcess != nil {
		return r.inProcess.metrics.sinceStart(), nil
	}
	response, err := http.Get("http://" + r.Metrics + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text), err
}

// Series reads a line of a scrape. A comment has no value.
func Series(line string) (name string, value float64, ok bool) {
	cut := max(strings.LastIndex(line, " "), 0) // A label's value may have spaces.
	value, err := strconv.ParseFloat(strings.TrimSpace(line[cut:]), 64)
	return line[:cut], value, err == nil && !strings.HasPrefix(line, "#")
}

// ofPackages has the metrics that packages register as the process starts.
var ofPackages = ctrlmetrics.Registry

// scraper reads the metrics of an operator in this process, without what earlier ones have left in them.
type scraper struct {
	handler http.Handler
	atStart map[string]float64
}

func newScraper() *scraper {
	own := prometheus.NewRegistry()
	ctrlmetrics.Registry = own
	s := &scraper{
		handler: promhttp.HandlerFor(prometheus.Gatherers{ofPackages, own}, promhttp.HandlerOpts{}),
		atStart: map[string]float64{},
	}
	for line := range strings.Lines(s.scrape()) {
		if name, value, ok := Series(line); ok {
			s.atStart[name] = value
		}
	}
	return s
}

func (s *scraper) scrape() string {
	recorder := httptest.NewRecorder()
	s.handler.ServeHTTP(recorder, httptest.NewRequest(http.MethodGet, "/", nil))
	return recorder.Body.String()
}

// sinceStart starts each counter from zero. A gauge keeps its value, also one that an earlier operator has set.
func (s *scraper) sinceStart() string {
	var text strings.Builder
	isGauge := false
	for line := range strings.Lines(s.scrape()) {
		if strings.HasPrefix(line, "# TYPE ") {
			isGauge = strings.HasSuffix(line, " gauge\n")
		} else if name, value, ok := Series(line); ok {
			if !isGauge {
				value -= s.atStart[name]
			}
			fmt.Fprintln(&text, name, value)
		}
	}
	return text.String()
}
