package tracestats

import (
	"fmt"
	"slices"
	"strings"
)

// A Query picks one thing to look at more closely. A name may be any part of the whole one, if it is part of no other.
type Query struct {
	Group, Order string
	// Task is the name of a type, unless the Options found a task with this id.
	Task   string
	Region string
}

// A Report is the Stats, and the closer look that was asked for.
type Report struct {
	Schema int    `json:"schema"`
	Source string `json:"source"`
	*Stats
	Group *GroupDetail `json:"group,omitempty"`
	// Latency is one of the Tasks or Regions.
	Latency *Latency `json:"latency,omitempty"`

	Query    Query `json:"-"`
	ShowLogs bool  `json:"-"`
}

// Report answers a query. It fails if the trace lacks what that, or the Options, asked for.
func (st *Stats) Report(source string, q Query) (r *Report, err error) {
	r = &Report{Schema: 1, Source: source, Stats: st, Query: q, ShowLogs: st.options.Logs != nil}
	latencyName := func(l *Latency) string { return l.Name }
	switch {
	case st.options.Goroutine != 0 && st.Goroutine == nil:
		err = fmt.Errorf("the trace has no goroutine %d; --group lists a group's", st.options.Goroutine)
	case q.Group != "":
		var g *Group
		if g, err = pick(st.Groups, func(g *Group) string { return g.Name }, q.Group, "goroutine group"); err == nil {
			r.Group = st.GroupDetail(g, q.Order)
		}
	case q.Region != "":
		r.Latency, err = pick(st.Regions, latencyName, q.Region, "region")
	case q.Task != "" && st.Task == nil:
		if st.options.Task != 0 && !slices.ContainsFunc(st.Tasks, func(l *Latency) bool { return l.Name == q.Task }) {
			return nil, fmt.Errorf("no task with the id %d begins within the trace; --task NAME lists the slowest of a type", st.options.Task)
		}
		r.Latency, err = pick(st.Tasks, latencyName, q.Task, "task")
	}
	return r, err
}

func pick[T any](all []*T, nameOf func(*T) string, want, noun string) (*T, error) {
	var found []*T
	for _, x := range all {
		if nameOf(x) == want {
			return x, nil
		}
		if strings.Contains(nameOf(x), want) {
			found = append(found, x)
		}
	}
	list := func(some []*T) string {
		const shown = 8
		var names []string
		for _, x := range some[:min(len(some), shown)] {
			names = append(names, nameOf(x))
		}
		if len(some) > shown {
			names = append(names, fmt.Sprintf("and %d more", len(some)-shown))
		}
		return strings.Join(names, ", ")
	}
	switch {
	case len(all) == 0:
		return nil, fmt.Errorf("the trace has no %ss; a program marks them with runtime/trace", noun)
	case len(found) == 0:
		return nil, fmt.Errorf("no %s has %q in its name; there are %s", noun, want, list(all))
	case len(found) > 1:
		return nil, fmt.Errorf("%d %ss have %q in their names: %s", len(found), noun, want, list(found))
	}
	return found[0], nil
}
