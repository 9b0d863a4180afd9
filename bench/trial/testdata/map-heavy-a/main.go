// This program finds, for one article after another, the most similar article
// in a catalogue, as fast as it can.
//
// Fault: term weights are maps keyed by the term's text, so each dot product
// iterates over one map and hashes every term into another.
package main

import (
	"fmt"
	"math/rand/v2"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const vocabulary = 2000

type weight struct {
	term  int
	value float32
}

type article struct {
	terms   map[string]float32
	packed  []weight
	related int
}

func affinity(a, b *article) (sum float32) {
	for term, w := range b.terms { // want map-heavy
		sum += w * a.terms[term] // want map-heavy
	}
	return sum
}

func against(a *article) func(*article) float32 {
	return func(b *article) float32 { return affinity(a, b) }
}

func againstPacked(a *article) func(*article) float32 {
	dense := make([]float32, vocabulary)
	for _, w := range a.packed {
		dense[w.term] = w.value
	}
	return func(b *article) (sum float32) {
		for _, w := range b.packed {
			sum += w.value * dense[w.term]
		}
		return sum
	}
}

func catalogue(n int) []*article {
	words := make([]string, vocabulary)
	for i := range words {
		words[i] = fmt.Sprintf("topic:%x", rand.Uint64())
	}
	all := make([]*article, n)
	for i := range all {
		a := &article{terms: make(map[string]float32, 80)}
		for _, term := range rand.Perm(vocabulary)[:80] {
			w := weight{term, rand.Float32()}
			a.terms[words[term]] = w.value
			a.packed = append(a.packed, w)
		}
		all[i] = a
	}
	return all
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	scorer := against
	if *fixed {
		scorer = againstPacked
	}
	all := catalogue(3000)
	for ctx.Err() == nil {
		a := all[rand.IntN(len(all))]
		score, best := scorer(a), float32(0)
		for i, b := range all {
			if s := score(b); s > best && b != a {
				best, a.related = s, i
			}
		}
	}
}
