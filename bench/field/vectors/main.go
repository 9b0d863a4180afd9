// Searches the segments of a vector store, within limits that its configuration sets.
//
// Symptom: cpu
// Kind: recomputed each call
// Source: https://github.com/milvus-io/milvus/issues/30958
// Lead: \bpars(e|ing)|strconv|AsFloat|normalize
package main

import (
	"math/rand/v2"

	"example.com/field/harness"
	"example.com/field/vectors/params"
)

const dimensions = 8

type vector [dimensions]float64

func (v *vector) dot(other *vector) float64 {
	sum := 0.0
	for i := range v {
		sum += v[i] * other[i]
	}
	return sum
}

func randomVector() vector {
	var v vector
	for i := range v {
		v[i] = rand.Float64()
	}
	return v
}

type segment struct {
	rows     []vector
	minScore *params.Item
}

func (s *segment) search(target *vector) int {
	hits := 0
	for i := range s.rows {
		score := s.rows[i].dot(target)
		if score >= s.minScore.AsFloat() { // CAUSE
			hits++
		}
	}
	return hits
}

func main() {
	harness.Start()
	table := params.NewTable()
	table.Set("queryNode.search.min_score", "2.75")
	s := &segment{rows: make([]vector, 4000), minScore: table.Item("queryNode.search.minScore")}
	for i := range s.rows {
		s.rows[i] = randomVector()
	}
	go harness.Pace(200, func(int) {
		target := randomVector()
		harness.Sink.Add(int64(s.search(&target)))
	})
	harness.Run()
}
