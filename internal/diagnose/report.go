package diagnose

import (
	"cmp"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/capture"
)

// A Report is a diagnosis. Its JSON form is a contract: add fields, never rename them.
// A figure that is unknown is null.
type Report struct {
	Schema  int             `json:"schema"`
	Target  string          `json:"target"`
	Process capture.Process `json:"process"`
	// Seconds is how long a live target was watched.
	Seconds *float64 `json:"duration_seconds"`

	Findings []Finding `json:"findings"`
	Summary

	Sources    []capture.Source `json:"sources"`
	NotChecked []NotChecked     `json:"not_checked"`
	Checked    []string         `json:"checked"`
	// Ignored lists the rules whose findings are left out at the user's wish.
	Ignored  []string `json:"ignored,omitempty"`
	Warnings []string `json:"warnings"`
	// Complete is false if evidence that was sought was lost, so that finding nothing proves little.
	Complete bool `json:"complete"`
}

// NotChecked is a rule that lacked its evidence.
type NotChecked struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// maxPerRule keeps one rule from burying the others.
const maxPerRule = 3

// Diagnose runs the rules on the evidence of a capture.
func Diagnose(c *capture.Capture, e *Evidence, rules []Rule) *Report {
	r := &Report{
		Schema: 1, Process: e.Process, Summary: summarize(e), Sources: e.Sources,
		Findings: []Finding{}, NotChecked: []NotChecked{}, Checked: []string{}, Warnings: append([]string{}, e.Warnings...),
	}
	if r.Target = strings.Join(c.Target, " "); c.Live && len(c.Target) > 0 {
		r.Target, r.Seconds = c.Target[0], new(c.End.Sub(c.Start).Seconds())
		if _, command := splitTarget(c); command != nil {
			r.Target = strings.Join(command, " ")
		}
	}
	if warning := coverageWarning(e); warning != "" {
		r.Warnings = append(r.Warnings, warning)
	}
	for _, rule := range rules {
		var found []Finding
		reason := e.Lacks(rule.Needs)
		if e.Process.Foreign != "" {
			reason = e.Process.Foreign + ", and the rules look for what Go's runtime and standard library do"
		}
		if reason == "" {
			found = rule.apply(e)
		}
		if reason == "" && len(found) == 0 {
			reason = e.Lacks(rule.Wants)
		}
		if reason != "" {
			r.NotChecked = append(r.NotChecked, NotChecked{rule.Name, reason})
			continue
		}
		r.Checked = append(r.Checked, rule.Name)
		r.Findings = append(r.Findings, found...)
	}
	r.lookBehind(e, rules)
	r.Findings = absorb(r.Findings)
	rank(r.Findings)
	for i := range r.Findings {
		r.Findings[i].setVerify(c)
	}
	lost := slices.ContainsFunc(e.Sources, func(s capture.Source) bool {
		return s.Status == capture.Failed && !slices.Contains([]string{string(capture.Block), string(capture.Mutex), capture.ClockSource}, s.Name)
	})
	r.Complete = !e.Doubtful && len(r.Checked) > 0 && (!lost || len(r.NotChecked) == 0)
	return r
}

// apply returns the rule's most important findings.
func (rule *Rule) apply(e *Evidence) []Finding {
	found := rule.Check(e)
	rank(found)
	found = found[:min(len(found), maxPerRule)]
	for i := range found {
		found[i].Rule = rule.Name
		if caller := e.Code.MainCaller(found[i].Stack); caller != nil {
			found[i].Caller = new(At(*caller))
		}
	}
	return found
}

// maxLayers is how many causes can hide one behind the other.
const maxLayers = 3

// hiddenAdvice is the share of all the CPU from which even advice is worth adding behind larger causes.
const hiddenAdvice = 0.07

// lookBehind adds what would be found once the findings so far were fixed. Rules judge
// by shares of the CPU, and in a program with several faults each has a smaller one.
func (r *Report) lookBehind(e *Evidence, rules []Rule) {
	defer func() { e.CPU.explained = 0 }()
	for range maxLayers {
		var causes []Finding
		before := e.CPU.explained
		e.CPU.explained = 0
		for _, f := range absorb(slices.Clone(r.Findings)) {
			if f.Severity > Low {
				causes, e.CPU.explained = append(causes, f), e.CPU.explained+f.Cores
			}
		}
		if e.CPU.explained <= before {
			break
		}
		for _, rule := range rules {
			if !slices.Contains(r.Checked, rule.Name) {
				continue
			}
			for _, f := range rule.apply(e) {
				same := func(g Finding) bool { return g.Rule == f.Rule && g.Location.Function == f.Location.Function }
				related := func(g Finding) bool {
					return same(g) || g.Location.Function == f.Location.Function || g.Explains != nil && g.Rule != f.Rule && g.Explains(&f)
				}
				worth := f.Severity > Low || f.Weight > 0 && e.CPU.Share(f.Cores) >= hiddenAdvice
				if worth && f.Cores > 0 && !f.Diffuse && f.Location.Function != "" && !slices.ContainsFunc(causes, related) {
					r.Findings = append(slices.DeleteFunc(r.Findings, same), f)
				}
			}
		}
		order := func(f Finding) int {
			return slices.IndexFunc(rules, func(rule Rule) bool { return rule.Name == f.Rule })
		}
		slices.SortStableFunc(r.Findings, func(a, b Finding) int { return order(a) - order(b) })
	}
}

func rank(findings []Finding) {
	slices.SortStableFunc(findings, func(a, b Finding) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Weight, a.Weight))
	})
}

// absorb folds each symptom into its cause. Causes take their turn in the order of the
// rules, so where two could explain each other, the earlier rule is the cause.
// Mere advice explains nothing but other advice.
func absorb(findings []Finding) []Finding {
	gone := make([]bool, len(findings))
	for i := range findings {
		cause := &findings[i]
		for j := range findings {
			symptom := &findings[j]
			if gone[i] || gone[j] || cause.Explains == nil || symptom.Rule == cause.Rule ||
				cause.Severity == Low && symptom.Severity > Low || !cause.Explains(symptom) {
				continue
			}
			gone[j] = true
			cause.Severity, cause.Weight = max(cause.Severity, symptom.Severity), max(cause.Weight, symptom.Weight)
			if symptom.Severity > Low && !slices.Contains(cause.Absorbed, symptom.Rule) {
				cause.Absorbed, cause.Evidence = append(slices.Clip(cause.Absorbed), symptom.Rule), slices.Clip(cause.Evidence)
				cause.Say("This also explains what looks like %s: %s.", symptom.Rule, symptom.Cost)
			}
		}
	}
	kept := findings[:0]
	for i, f := range findings {
		if !gone[i] {
			kept = append(kept, f)
		}
	}
	return kept
}

// Reaches reports whether any finding that is not known is at least this severe.
func (r *Report) Reaches(s Severity) bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Severity >= s && !f.Known })
}
