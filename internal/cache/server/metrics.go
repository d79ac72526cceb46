package server

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock/paddock/internal/cache/entries"
	"github.com/paddock/paddock/internal/cache/token"
)

// metrics name no repository. The server has no credential with which to check who reads them.
type metrics struct {
	registry                            *prometheus.Registry
	hits, misses, saves, sent, received prometheus.Counter
	refusals                            *prometheus.CounterVec
}

func newMetrics(store *entries.Store) *metrics {
	m := &metrics{registry: prometheus.NewRegistry()}
	m.registry.MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	add := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	lookups := counter("paddock_cache_lookups_total", "Look-ups, by whether they found an entry.", "result")
	m.hits, m.misses = lookups.WithLabelValues("hit"), lookups.WithLabelValues("miss")
	m.saves = counter("paddock_cache_saves_total", "Entries that were saved.").WithLabelValues()
	bytes := counter("paddock_cache_transferred_bytes_total", "Bytes of entries, by direction.", "direction")
	m.sent, m.received = bytes.WithLabelValues("download"), bytes.WithLabelValues("upload")
	m.refusals = counter("paddock_cache_refusals_total", "Requests that were refused or failed, by code.", "code")
	// A rate misses the first event of a series that did not start at 0.
	for _, cause := range []error{
		token.ErrRefused, errDenied, entries.ErrInvalid, entries.ErrNotFound, entries.ErrExists, entries.ErrFull,
		errBusy, io.ErrShortWrite,
	} {
		_, code := classify(cause)
		m.refusals.WithLabelValues(code)
	}

	evictions := counter("paddock_cache_evictions_total", "Entries and uploads that the cache removed.", "reason")
	for _, why := range entries.Removals() {
		evictions.WithLabelValues(string(why))
	}
	store.OnRemove = func(why entries.Removal) { evictions.WithLabelValues(string(why)).Inc() }
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "paddock_cache_stored_bytes", Help: "Bytes of all entries."},
		func() float64 { return float64(store.Usage().Bytes) })
	add.NewGaugeFunc(prometheus.GaugeOpts{Name: "paddock_cache_entries", Help: "The number of entries."},
		func() float64 { return float64(store.Usage().Entries) })
	return m
}

// Metrics serves Prometheus.
func (s *Server) Metrics() http.Handler {
	return promhttp.HandlerFor(s.metrics.registry, promhttp.HandlerOpts{})
}
