// This program revalues a book of positions whenever prices move.
//
// Fault: it starts a goroutine for each position, and that costs far more than
// the arithmetic.
package main

import (
	"math"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type position struct{ amount, years, value float64 }

func (p *position) revalue(rate float64) {
	p.value = p.amount * math.Pow(1+rate, -p.years)
}

func revalueEach(book []position, rate float64) {
	var wg sync.WaitGroup
	for i := range book {
		wg.Go(func() { book[i].revalue(rate) }) // want goroutine-churn
	}
	wg.Wait()
}

func revalueInTurn(book []position, rate float64) {
	for i := range book {
		book[i].revalue(rate)
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	revalue := revalueEach
	if *fixed {
		revalue = revalueInTurn
	}
	books := make([][]position, 25)
	for b := range books {
		books[b] = make([]position, 200)
		for i := range books[b] {
			books[b][i] = position{amount: 1e4 * rand.Float64(), years: 30 * rand.Float64()}
		}
	}
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for _, book := range books {
			revalue(book, 0.03+rand.Float64()/100)
		}
	}
}
