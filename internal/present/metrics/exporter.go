// Package metrics serves the accounts of process groups as Prometheus metrics.
package metrics

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/gowhy/gowhy/internal/collect/groups"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/version"
)

// Path is where the metrics are served.
const Path = "/metrics"

const (
	// freshFor lets a burst of scrapes share a sample, and is too short to show in a rate.
	freshFor = 50 * time.Millisecond
	// maxScrapes is several Prometheus servers at once. More are refused, and do not pile up behind a slow sample.
	maxScrapes = 16
)

// An Exporter samples at intervals, so as to see short-lived processes, and again at each scrape,
// so that a rate is taken over the time that Prometheus believes.
type Exporter struct {
	mu     sync.Mutex
	sample func() (*survey.Sample, error)
	ledger *groups.Ledger
	last   *survey.Sample
}

// New takes the first sample, from which the counters count.
func New(sample func() (*survey.Sample, error), ledger *groups.Ledger) (*Exporter, error) {
	e := &Exporter{sample: sample, ledger: ledger}
	return e, e.refresh()
}

func (e *Exporter) refresh() error {
	if e.last != nil && time.Since(e.last.Time) < freshFor {
		return nil
	}
	s, err := e.sample()
	if err == nil {
		e.last = s
		e.ledger.Add(s)
	}
	return err
}

// Run samples until ctx ends. It tells warn when sampling begins to fail.
func (e *Exporter) Run(ctx context.Context, interval time.Duration, warn func(error)) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		e.mu.Lock()
		err := e.refresh()
		e.mu.Unlock()
		if err != nil && !failing {
			warn(err)
		}
		failing = err != nil
	}
}

// Handler serves Path. A scrape fails if its sample does, so that old figures never pass for new ones.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e)
	mux := http.NewServeMux()
	mux.Handle("GET "+Path, promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "This is gowhy exporter. Its metrics are at "+Path+".\n")
	})
	return mux
}

var (
	buildInfo = prometheus.NewDesc("gowhy_exporter_build_info", "The exporter's release.", []string{"version"}, nil)
	crowded   = prometheus.NewDesc("gowhy_exporter_crowded_processes", "Processes counted in "+groups.Other+" because --max-groups leaves no room for their group.", nil, nil)
	hidden    = prometheus.NewDesc("gowhy_exporter_hidden_processes", "Processes whose executable the exporter may not read, and which may be Go programs.", nil, nil)
	partial   = prometheus.NewDesc("gowhy_exporter_partial_view", "1 if /proc hides some processes from the exporter.", nil, nil)
)

// Describe describes nothing, since which metrics there are depends on what can be read.
func (e *Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect implements prometheus.Collector.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := e.refresh(); err != nil {
		out <- prometheus.NewInvalidMetric(processes, err)
		return
	}
	for g := range e.ledger.Groups() {
		w := writer{out, g}
		w.kernelFigures(e.last.Boot)
		w.goFigures()
	}
	var unreadable, isPartial float64
	for _, p := range e.last.Processes {
		if p.Hidden {
			unreadable++
		}
	}
	if e.last.Partial {
		isPartial = 1
	}
	out <- prometheus.MustNewConstMetric(buildInfo, prometheus.GaugeValue, 1, version.String())
	out <- prometheus.MustNewConstMetric(crowded, prometheus.GaugeValue, float64(e.ledger.Crowded()))
	out <- prometheus.MustNewConstMetric(hidden, prometheus.GaugeValue, unreadable)
	out <- prometheus.MustNewConstMetric(partial, prometheus.GaugeValue, isPartial)
}
