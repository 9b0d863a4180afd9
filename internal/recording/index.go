package recording

const (
	// leafSamples is how many samples the finest summary covers. A day of seconds
	// then has fewer of those than an hour has samples.
	leafSamples = 64

	// fanOut is how many summaries the next coarser one covers.
	fanOut = 16

	// maxLevel is more than an int64 of samples needs.
	maxLevel = 16

	// minClockStep is the least unexplained time between samples that is a gap.
	minClockStep = 1_000_000
)

// A Span is a series of samples.
type Span struct {
	Start, End  Time  // of the first sample's interval, and of the last sample
	First, Last int64 // their numbers
	Samples     int64
	Broken      bool // by a gap
}

// Span returns the span of the one sample.
func (s *Stamp) Span() Span {
	return Span{Start: s.Time - Time(s.Interval), End: s.Time, First: s.Number, Last: s.Number, Samples: 1}
}

// A Gap is a time without samples.
type Gap struct {
	From, To Time
	Lost     int64 // samples; none if the clock was set forward or the machine slept
}

// GapBefore returns what lies between s and the next span, if anything does.
func (s *Span) GapBefore(next Span) (gap Gap, found bool) {
	gap = Gap{From: s.End, To: max(next.Start, s.End), Lost: next.First - s.Last - 1}
	return gap, s.Samples > 0 && (gap.Lost > 0 || gap.To-gap.From >= minClockStep)
}

func (s *Span) extend(next Span) {
	if s.Samples == 0 {
		*s = next
		return
	}
	_, gap := s.GapBefore(next)
	s.End, s.Last, s.Samples, s.Broken = next.End, next.Last, s.Samples+next.Samples, s.Broken || next.Broken || gap
}

func (s *Span) code(c *coder) {
	count(c, fieldTime, &s.End)
	near(c, fieldRange, &s.Start, s.End)
	count(c, fieldOther, &s.First)
	count(c, fieldCount, &s.Samples)
	near(c, fieldOther, &s.Last, s.First+s.Samples-1)
	s.Broken = c.flag(s.Broken)
}

// A node points to a summary.
type node struct {
	Span
	level    int   // 0 if it sums up samples
	from, at int64 // its samples lie between these offsets, and its block at the second
}

// codeNodes codes the nodes of an index, or the children of a summary, which lie
// within parent. It refuses any that could send a reader in circles.
func codeNodes(c *coder, nodes *[]node, parent node) {
	list(c, nodes, fanOut*maxLevel)
	from := parent.from
	for i := range *nodes {
		n := &(*nodes)[i]
		n.code(c)
		count(c, fieldFlags, &n.level)
		near(c, fieldSkip, &n.from, from)
		near(c, fieldTotal, &n.at, n.from)
		if n.level >= parent.level || n.from < from || n.at <= n.from || n.at >= parent.at || n.Samples == 0 {
			c.bad = true
		}
		from = n.at
	}
}
