package exectrace

import "time"

// maxOpenRegions bounds the memory of a goroutine that starts regions and never ends them.
const maxOpenRegions = 256

// A Region sums up the program's own trace regions of one name.
type Region struct {
	Name  string
	Whole Durations
	// Partial counts those that began before the trace or ended after it, whose length is unknown.
	Partial int64
}

type openRegion struct {
	*Region
	began time.Duration
}

func (a *Analyzer) regionEvent(e *Event) {
	g := a.goroutines.Get(e.Goroutine)
	if g == nil {
		return
	}
	r := a.regions[e.Reason]
	if r == nil {
		r = &Region{Name: a.table.String(e.Reason)}
		a.regions[e.Reason] = r
	}
	switch top := len(g.regions) - 1; {
	case e.Kind == RegionBegin && top+1 < maxOpenRegions:
		g.regions = append(g.regions, openRegion{r, a.now})
	case e.Kind == RegionEnd && top >= 0 && g.regions[top].Region == r:
		r.Whole.add(a.now - g.regions[top].began)
		g.regions = g.regions[:top]
	default:
		r.Partial++
	}
}
