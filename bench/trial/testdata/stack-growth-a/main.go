// This program evaluates a long, generated filter expression for each query.
//
// Fault: every query runs on a new goroutine, whose small stack is doubled and
// copied again and again on the way down the expression.
package main

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

// A term is one link of "a or (b or (c or ...))".
type term struct {
	column int
	weight float64
	rest   *term
}

type query struct {
	row   [16]float64
	score float64
}

func (t *term) eval(row [16]float64) float64 { // want stack-growth
	if t == nil {
		return 0
	}
	return math.Max(t.weight*math.Sqrt(row[t.column]), t.rest.eval(row)) // want stack-growth
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	var filter *term
	for i := range 900 {
		filter = &term{column: i % 16, weight: rand.Float64(), rest: filter}
	}
	var wg sync.WaitGroup
	answer := func(q *query) { // want stack-growth
		defer wg.Done()
		q.score = filter.eval(q.row) // want stack-growth
	}
	queries := make([]query, 16)
	queue := make(chan *query, len(queries))
	if *fixed {
		go func() {
			for q := range queue {
				answer(q)
			}
		}()
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		wg.Add(len(queries))
		for i := range queries {
			queries[i].row[rand.IntN(16)] = rand.Float64()
			if *fixed {
				queue <- &queries[i]
			} else {
				go answer(&queries[i]) // want stack-growth
			}
		}
		wg.Wait()
	}
}
