package profiles

import "regexp"

// A Question says what a Report is to hold.
type Question struct {
	Order Order
	Top   int // the most functions to list; 0 for all
	// Calls and Source select the functions whose neighbours, and whose lines, are wanted.
	// With either, the report lists only those.
	Calls, Source *regexp.Regexp
	Find          SourceFinder
	Labels        bool
}

// A Report is a profile's table, with the details that were asked for.
type Report struct {
	*Profile
	Order   Order
	Entries []Entry
	More    int // functions beyond Question.Top
	// Detailed says that the entries are those that a pattern matched. Labels is nil unless asked for.
	Detailed bool
	Labels   []Label
}

// An Entry is a row with its details, which are nil unless asked for.
type Entry struct {
	Row
	Callers, Callees []Call
	Lines            []Line
}

// Report answers a question.
func (p *Profile) Report(q Question) *Report {
	r := &Report{Profile: p, Order: q.Order, Detailed: q.Calls != nil || q.Source != nil}
	if q.Labels {
		r.Labels = append([]Label{}, p.Labels()...)
	}
	if r.Detailed {
		r.Order = ByCum
	}
	for _, row := range p.Table(r.Order) {
		calls, source := q.Calls != nil && q.Calls.MatchString(row.Name), q.Source != nil && q.Source.MatchString(row.Name)
		if r.Detailed && !calls && !source {
			continue
		}
		if q.Top > 0 && len(r.Entries) == q.Top {
			r.More++
			continue
		}
		e := Entry{Row: row}
		if calls {
			e.Callers, e.Callees = p.Calls(row)
		}
		if source {
			e.Lines = append([]Line{}, p.Listing(row, q.Find)...)
		}
		r.Entries = append(r.Entries, e)
	}
	return r
}
