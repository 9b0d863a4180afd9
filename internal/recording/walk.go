package recording

import (
	"context"
	"errors"
	"math"
)

// Stop ends a walk without an error when one of its functions returns it.
var Stop = errors.New("stop the walk") //nolint:staticcheck // a signal, like fs.SkipAll

// The ends of time, for a Walk.
const (
	Beginning Time = 0
	Forever   Time = math.MaxInt64
)

// A Walk visits, in order, the samples whose times lie from From to To. What
// its functions are given is valid only until they return.
type Walk struct {
	From, To Time
	Sample   func(*Sample) error

	// Summary, if set, is given a summary in the place of its samples wherever
	// Accept agrees to its span. It is without quantiles if PeaksOnly is set.
	Summary   func(*Summary) error
	Accept    func(Span) bool
	PeaksOnly bool

	// Damage, if set, is told of bytes between blocks that are no block.
	Damage func(offset, size int64)
}

type walker struct {
	*Reader
	Walk
	ctx     context.Context
	seen    Span
	summary Summary
}

// Walk runs w. Its memory does not depend on the length of the recording.
func (r *Reader) Walk(ctx context.Context, w Walk) error {
	wk := &walker{Reader: r, Walk: w, ctx: ctx, summary: Summary{PeaksOnly: w.PeaksOnly}}
	err := wk.nodes(r.roots)
	if err == nil {
		err = wk.scan(r.tail, r.blocks.size)
	}
	if errors.Is(err, Stop) {
		return nil
	}
	return err
}

func (w *walker) nodes(nodes []node) error {
	for _, n := range nodes {
		if n.End < w.From {
			continue
		}
		if err := w.node(n); err != nil {
			return err
		}
	}
	return nil
}

func (w *walker) node(n node) error {
	if err := w.ctx.Err(); err != nil {
		return err
	}
	whole := w.Summary != nil && n.End <= w.To && w.startsInRange(n) && w.Accept(n.Span)
	if !whole && n.level == 0 {
		return w.scan(n.from, n.at)
	}
	b, ok := w.blocks.blockAt(n.at)
	if !ok || b.kind != kindSummary {
		return w.scan(n.from, n.at)
	}
	var children []node
	c := unpack(b.payload)
	if codeNodes(c, &children, n); whole {
		w.summary.code(c)
	}
	switch {
	case !c.ok() || whole && (w.summary.Span != n.Span || !w.seen.precedes(n.Span)):
		return w.scan(n.from, n.at)
	case whole:
		w.seen.extend(n.Span)
		return w.Summary(&w.summary)
	}
	return w.nodes(children)
}

// startsInRange errs on the side of no, as a span starts before its first sample.
func (w *walker) startsInRange(n node) bool { return n.Start >= w.From || w.From == Beginning }

// scan visits the samples that start in a range of offsets.
func (w *walker) scan(from, to int64) error {
	end := max(from, int64(len(magic)))
	damage := func(until int64) {
		if w.Damage != nil && until > end {
			w.Damage(end, until-end)
		}
	}
	for b := range w.blocks.blocks(from, to) {
		if err := w.ctx.Err(); err != nil {
			return err
		}
		if w.seen.Samples > 0 || w.From == Beginning {
			damage(b.at)
		}
		if end = b.at + int64(b.size); b.kind != kindSample {
			continue
		}
		var head sampleHead
		c := unpack(b.payload)
		if head.code(c); !c.ok() || head.Time < w.From || !w.seen.precedes(head.Span()) {
			continue
		}
		if head.Time > w.To {
			return Stop
		}
		if s := w.decode(b, c, &head); s != nil {
			w.seen.extend(head.Span())
			if err := w.Sample(s); err != nil {
				return err
			}
		}
	}
	if to < w.blocks.size {
		damage(to)
	}
	return nil
}
