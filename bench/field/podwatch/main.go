// Adds the names of their workloads to the records of short-lived pods, and measures its look-ups.
//
// Symptom: memory
// Kind: collection only grows
// Source: https://github.com/open-telemetry/opentelemetry-collector-contrib/issues/47669
package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"example.com/field/harness"
)

type record struct {
	namespace string
	pod       string
	workload  string
}

type processor interface {
	Process(ctx context.Context, r *record)
}

// workloadNamer takes a workload's name from its pod's.
type workloadNamer struct{}

func (workloadNamer) Process(_ context.Context, r *record) {
	r.workload = r.pod[:strings.LastIndexByte(r.pod, '-')]
}

// measured records how long another processor takes.
type measured struct {
	next     processor
	duration metric.Float64Histogram
}

func (m measured) Process(ctx context.Context, r *record) {
	start := time.Now()
	m.next.Process(ctx, r)
	attributes := []attribute.KeyValue{
		attribute.String("namespace", r.namespace),
		attribute.String("workload", r.workload),
	}
	if !harness.Fixed {
		attributes = append(attributes, attribute.String("pod", r.pod)) // CAUSE
	}
	m.duration.Record(ctx, time.Since(start).Seconds(), metric.WithAttributes(attributes...)) // CAUSE
}

func main() {
	harness.Start()
	provider := sdkmetric.NewMeterProvider(
		sdkmetric.WithReader(sdkmetric.NewManualReader()),
		sdkmetric.WithCardinalityLimit(0), // none, as in the SDK of the report
	)
	duration := harness.Must(provider.Meter("podwatch").Float64Histogram("lookup.duration"))
	var pipeline processor = measured{next: workloadNamer{}, duration: duration}
	go harness.Pace(700, func(n int) {
		r := &record{namespace: fmt.Sprint("team-", n%4), pod: fmt.Sprintf("batch-job-%d-%08x", n%12, n)}
		pipeline.Process(context.Background(), r)
		harness.Sink.Add(int64(len(r.workload)))
	})
	harness.Run()
}
