package agent

import (
	"math"
	"net/http"
	"runtime/metrics"
	"slices"
	"time"
)

// A bucket counts the values from From up to To. An end that is open is null.
type bucket struct {
	From  *float64 `json:"from"`
	To    *float64 `json:"to"`
	Count uint64   `json:"count"`
}

// serveMetrics answers with runtime/metrics, or with those that ?name= gives. Reading them stops nothing.
func serveMetrics(w http.ResponseWriter, r *http.Request) {
	var samples []metrics.Sample
	wanted := r.URL.Query()["name"]
	for _, d := range metrics.All() {
		if len(wanted) == 0 || slices.Contains(wanted, d.Name) {
			samples = append(samples, metrics.Sample{Name: d.Name})
		}
	}
	if len(samples) > 0 {
		metrics.Read(samples)
	}
	now, values := time.Now(), map[string]any{}
	for _, s := range samples {
		switch s.Value.Kind() {
		case metrics.KindUint64:
			values[s.Name] = s.Value.Uint64()
		case metrics.KindFloat64:
			values[s.Name] = finite(s.Value.Float64())
		case metrics.KindFloat64Histogram:
			h, filled := s.Value.Float64Histogram(), []bucket{}
			for i, n := range h.Counts {
				if n > 0 {
					filled = append(filled, bucket{finite(h.Buckets[i]), finite(h.Buckets[i+1]), n})
				}
			}
			values[s.Name] = filled
		}
	}
	serveJSON(w, map[string]any{"schema": 1, "time": now, "metrics": values})
}

// finite returns nil for what JSON cannot hold.
func finite(x float64) *float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) {
		return nil
	}
	return &x
}
