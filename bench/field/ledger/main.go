// Sums ranges of an ordered table of balances, and traces its statements.
//
// Symptom: cpu
// Kind: logging tracing
// Source: https://github.com/cockroachdb/cockroach/issues/62359
// Lead: tracing|tracer|sdk/trace|\bspans?\b|opentelemetry|otel|readRow
package main

import (
	"context"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"example.com/field/harness"
)

const (
	tableRows     = 100_000
	statementRows = 400
)

// countingExporter stands in for a collector.
type countingExporter struct{}

func (countingExporter) ExportSpans(_ context.Context, spans []sdktrace.ReadOnlySpan) error {
	harness.Sink.Add(int64(len(spans)))
	return nil
}

func (countingExporter) Shutdown(context.Context) error { return nil }

func main() {
	harness.Start()
	sampler := sdktrace.AlwaysSample() // CAUSE
	if harness.Fixed {
		sampler = sdktrace.ParentBased(sdktrace.TraceIDRatioBased(0.001))
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithSampler(sampler), sdktrace.WithBatcher(countingExporter{}))
	t := newTable(provider.Tracer("ledger"), tableRows)
	go harness.Pace(250, func(n int) {
		first := n * 613 % (tableRows - statementRows)
		harness.Sink.Add(t.sum(context.Background(), first, first+statementRows))
	})
	harness.Run()
}
