package main

import (
	"context"
	"encoding/binary"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

type table struct {
	tracer trace.Tracer
	rows   [][]byte
}

func newTable(tracer trace.Tracer, rows int) *table {
	t := &table{tracer: tracer, rows: make([][]byte, rows)}
	for key := range t.rows {
		t.rows[key] = binary.AppendVarint(nil, int64(key*37%100_000))
	}
	return t
}

func (t *table) sum(ctx context.Context, first, end int) int64 {
	ctx, span := t.tracer.Start(ctx, "sum")
	defer span.End()
	var total int64
	for key := first; key < end; key++ {
		total += t.readRow(ctx, key)
	}
	return total
}

func (t *table) readRow(ctx context.Context, key int) int64 {
	if trace.SpanFromContext(ctx).IsRecording() {
		_, span := t.tracer.Start(ctx, "read row")                                           // CAUSE
		defer span.End()                                                                     // CAUSE
		span.SetAttributes(attribute.String("table", "balances"), attribute.Int("key", key)) // CAUSE
	}
	balance, _ := binary.Varint(t.rows[key])
	return balance
}
