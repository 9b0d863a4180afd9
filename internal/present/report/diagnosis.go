// Package report makes the pages that show findings and profiles: their data for gowhy view,
// and whole files that need no server.
package report

import (
	"fmt"
	"strconv"

	"github.com/gowhy/gowhy/internal/analyze/profiles"
	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
	"github.com/gowhy/gowhy/internal/present/text"
	"github.com/gowhy/gowhy/internal/safetext"
)

// A Diagnosis is a report as static/viewer/findings.js reads it.
type Diagnosis struct {
	text.Digest
	Warnings []string  `json:"warnings"`
	Findings []finding `json:"findings"`
}

type finding struct {
	Rule     string            `json:"rule"`
	Severity findings.Severity `json:"severity"`
	Title    string            `json:"title"`
	Places   []place           `json:"places"`
	Evidence []string          `json:"evidence"`
	Cost     string            `json:"cost"`
	Fix      string            `json:"fix"`
	Verify   string            `json:"verify"`
	Note     string            `json:"verifyNote"`
	Links    []link            `json:"links"`
}

type place struct {
	Where    string `json:"where"`
	Function string `json:"function"`
	Source   string `json:"source"`
}

// A link's view is the parameters of the page's address.
type link struct {
	Label string            `json:"label"`
	View  map[string]string `json:"view"`
}

// Served returns a diagnosis whose links lead to the tabs of gowhy view.
func Served(r *diagnose.Report, catalog *profiles.Catalog) *Diagnosis {
	return newDiagnosis(r, func(f *findings.Finding) (links []link) {
		all := exhibits(f, catalog)
		for _, e := range all {
			view := e.view()
			if view["tab"], view["focus"] = "flame", e.focus; e.profile.Kind == profiles.Goroutine || e.profile.Kind == profiles.Dump {
				view["tab"] = "stacks"
			}
			links = append(links, link{e.label, view})
		}
		if len(all) > 0 && all[0].focus != "" && f.Location.Line > 0 {
			view := all[0].view()
			view["tab"], view["function"], view["line"] = "source", f.Location.Function, strconv.Itoa(f.Location.Line)
			links = append(links, link{"Source", view})
		}
		return append(links, traceLinks(f, catalog)...)
	})
}

func newDiagnosis(r *diagnose.Report, linksOf func(*findings.Finding) []link) *Diagnosis {
	d := &Diagnosis{Digest: text.DigestOf(r), Warnings: printable(r.Warnings), Findings: []finding{}}
	for i := range r.Findings {
		f := &r.Findings[i]
		title := f.Title
		if f.Known {
			title += " (in the baseline too)"
		}
		d.Findings = append(d.Findings, finding{
			Rule: f.Rule, Severity: f.Severity, Title: safetext.String(title), Places: places(f), Evidence: printable(f.Evidence),
			Cost: safetext.String(f.Cost.Text), Fix: safetext.String(f.Fix), Verify: safetext.String(f.Verify), Note: safetext.String(f.VerifyNote),
			Links: append([]link{}, linksOf(f)...),
		})
	}
	return d
}

func places(f *findings.Finding) []place {
	list := []place{}
	for _, l := range []*findings.Location{&f.Location, f.Caller} {
		if l == nil || l.Function == "" {
			continue
		}
		p := place{Function: safetext.String(stacks.Frame{Function: l.Function}.Short()), Source: safetext.String(text.SourceLine(l.Source))}
		if l.File != "" {
			p.Where = safetext.String(fmt.Sprintf("%s:%d", l.File, l.Line))
		}
		list = append(list, p)
	}
	return list
}

func printable(texts []string) []string {
	list := []string{}
	for _, t := range texts {
		list = append(list, safetext.String(t))
	}
	return list
}
