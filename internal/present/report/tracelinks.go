package report

import (
	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// A tracePage is a tab of gowhy view that shows a rule's cause in the trace.
type tracePage struct {
	label, tab string
	ofGroup    bool // it is focused on the goroutines that the finding's stack belongs to
}

var (
	wholeTimeline = tracePage{"Timeline", "timeline", false}
	groupPages    = []tracePage{{"These goroutines in the trace", "goroutines", true}, {"Timeline", "timeline", true}}
)

var tracePages = map[string][]tracePage{
	"busy-loop":          groupPages,
	"channel-contention": groupPages,
	"frequent-wakeups":   groupPages,
	"lock-contention":    groupPages,
	"syscall-churn":      groupPages,
	"gc-pressure":        {{"GC in the trace", "gc", false}, wholeTimeline},
	"idle-procs":         {{"Busy Ps", "goroutines", false}, wholeTimeline},
	"ticker-leak":        {{"Busy Ps", "goroutines", false}, wholeTimeline},
	"timer-churn":        {{"Goroutines started", "goroutines", false}},
	"too-many-workers":   groupPages,
}

// toTrace returns the links to those pages, if there is a trace that has something to show.
func (l tabLinker) toTrace(f *findings.Finding) (links []link) {
	for _, page := range tracePages[f.Rule] {
		view := map[string]string{"tab": page.tab}
		if entry := f.Stack.Entry(); page.ofGroup && entry != nil {
			view["group"] = entry.Function
		}
		if l.profile(profiles.Choice{Kind: profiles.TraceWall, Group: view["group"]}) != nil {
			links = append(links, link{page.label, view})
		}
	}
	return links
}
