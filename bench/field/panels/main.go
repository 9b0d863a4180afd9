// Fills dashboard panels from a metrics server (a canned one on loopback).
// The twin is the same code, built with -modfile go.fixed.mod.
//
// Symptom: cpu
// Kind: costly encoding
// Source: https://github.com/jacksontj/promxy/issues/149
// Lead: json
package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/api"
	v1 "github.com/prometheus/client_golang/api/prometheus/v1"
	"github.com/prometheus/common/model"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

func upstream() string {
	var b bytes.Buffer
	b.WriteString(`{"status":"success","data":{"resultType":"matrix","result":[`)
	for s := range 20 {
		fmt.Fprintf(&b, `{"metric":{"job":"api","pod":"p%d"},"values":[`, s)
		for i := range 500 {
			fmt.Fprintf(&b, `[%d,"%d.25"],`, 1700000000+15*i, i*s)
		}
		b.Truncate(b.Len() - 1)
		b.WriteString(`]},`)
	}
	b.Truncate(b.Len() - 1)
	b.WriteString(`]}}`)
	return "http://" + web.Serve(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(b.Bytes()) }))
}

// matrix hides that the two library versions return different numbers of results.
func matrix(results ...any) model.Matrix { return results[0].(model.Matrix) }

func panel(q v1.API) (sum float64) {
	span := v1.Range{Start: time.Now().Add(-2 * time.Hour), End: time.Now(), Step: 15 * time.Second}
	for _, series := range matrix(q.QueryRange(context.Background(), "up", span)) { // CAUSE
		for _, p := range series.Values {
			sum += float64(p.Value)
		}
	}
	return sum
}

func main() {
	harness.Start()
	q := v1.NewAPI(harness.Must(api.NewClient(api.Config{Address: upstream(), RoundTripper: &http.Transport{}})))
	go harness.Pace(9, func(int) { harness.Sink.Add(int64(panel(q))) })
	harness.Run()
}
