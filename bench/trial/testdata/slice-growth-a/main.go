// This program answers report queries over an in-memory table of orders, as
// fast as it can.
//
// Fault: each query collects tens of thousands of rows into a slice that
// starts empty, and spends its time moving them to ever larger arrays.
package main

import (
	"math/rand/v2"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type order struct {
	id, customer, placed int64
	cents, tax           int64
	region, items        int32
}

// A view selects rows from a table.
type view[T any] struct {
	rows    []T
	scratch []T
}

// where returns the rows that keep accepts, valid until the next call.
func (v *view[T]) where(keep func(*T) bool) []T {
	out := v.scratch[:0]
	for i := range v.rows {
		if keep(&v.rows[i]) {
			out = append(out, v.rows[i]) // want slice-growth
		}
	}
	return out
}

type report struct{ revenue, largest int64 }

func summarise(orders []order) (r report) {
	for i := range orders {
		gross := orders[i].cents + orders[i].tax
		r.revenue += gross
		r.largest = max(r.largest, gross)
	}
	return r
}

var latest [8]report

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	v := &view[order]{rows: make([]order, 60_000)}
	for i := range v.rows {
		cents := rand.Int64N(50_000)
		v.rows[i] = order{
			id: int64(i), customer: rand.Int64N(900), placed: int64(i) * 60,
			cents: cents, tax: cents / 5, region: rand.Int32N(8), items: 1 + rand.Int32N(5),
		}
	}
	if *fixed {
		v.scratch = make([]order, 0, len(v.rows))
	}
	for ctx.Err() == nil {
		for region := range latest {
			others := v.where(func(o *order) bool { return int(o.region) != region })
			latest[region] = summarise(others)
		}
	}
}
