package profiles

import (
	"cmp"
	"slices"
)

// minNodeShare and minEdgeShare keep a graph readable. They are go tool pprof's defaults, so that the two look alike.
const minNodeShare, minEdgeShare = 0.005, 0.001

// A Graph is the heaviest functions and the calls between them.
type Graph struct {
	Nodes   []Row
	Edges   []Edge
	Omitted int // functions that are not drawn
}

// An Edge joins two nodes. An indirect one passes through functions that are not drawn.
type Edge struct {
	Caller, Callee int
	Indirect       bool
	Weight
}

// Graph returns the call graph of at most limit functions; 0 sets no limit.
func (p *Profile) Graph(limit int) Graph {
	rows := p.Table(ByCum)
	g := Graph{Omitted: len(rows)}
	rows = slices.DeleteFunc(rows, func(r Row) bool { return limit > 0 && ratio(r.Cum.Size(), p.Total.Size()) < minNodeShare })
	if limit > 0 && len(rows) > limit {
		// Long chains that only pass the weight on must not crowd out the functions that spend it.
		const flatWorth = 10
		worth := func(r Row) float64 { return float64(r.Cum.Size()) + flatWorth*float64(r.Flat.Size()) }
		slices.SortStableFunc(rows, func(a, b Row) int { return cmp.Compare(worth(b), worth(a)) })
		rows = rows[:limit]
	}
	g.Nodes, g.Omitted = rows, g.Omitted-len(rows)
	node := make([]int, len(p.Functions)) // plus one
	for i, r := range rows {
		node[r.index] = i + 1
	}
	var edges tally[Edge]
	for i, s := range p.Samples {
		callee, indirect := 0, false
		for _, frame := range s.Stack {
			caller := node[p.function(frame)]
			if caller == 0 {
				indirect = true
				continue
			}
			if callee != 0 {
				edges.add(Edge{Caller: caller - 1, Callee: callee - 1, Indirect: indirect}, i, s.Weight)
			}
			callee, indirect = caller, false
		}
	}
	for e, sum := range edges {
		if e.Weight = sum.Weight; limit == 0 || ratio(e.Size(), p.Total.Size()) >= minEdgeShare {
			g.Edges = append(g.Edges, e)
		}
	}
	slices.SortFunc(g.Edges, func(a, b Edge) int {
		if c := cmp.Or(cmp.Compare(a.Caller, b.Caller), cmp.Compare(a.Callee, b.Callee)); c != 0 || a.Indirect == b.Indirect {
			return c
		} else if a.Indirect {
			return 1
		}
		return -1
	})
	return g
}
