package diagnose

import (
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/account"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

// Costs is the accounts. One whose total is unknown is nil.
type Costs struct {
	CPU     *Account `json:"cpu"`
	Latency *Account `json:"latency"`
	Memory  *Account `json:"memory"`
}

// An Account divides one measured total among entries: the largest first, and the remainder last.
type Account struct {
	Unit    string   `json:"unit"`
	Total   float64  `json:"total"`
	Entries []*Entry `json:"entries"`
}

// An Entry is one part of an account.
type Entry struct {
	What     string             `json:"what"`
	Amount   float64            `json:"amount"`
	Share    float64            `json:"share"`
	Location *findings.Location `json:"location"`
	Related  []findings.Related `json:"related"`
	// Rule is that of the finding that claims most of the entry, if one does.
	Rule string `json:"rule,omitempty"`
	// Dependency is the module that does the work, if that is neither the main one nor the standard library.
	Dependency *stacks.Module `json:"dependency,omitempty"`
	Parts      []Part         `json:"parts,omitempty"`
	// Estimated is the part of Amount that the profile missed, and that the counts of wake-ups and calls account for.
	Estimated float64 `json:"estimated,omitempty"`
	Hint      string  `json:"hint,omitempty"`
	Remainder bool    `json:"remainder,omitempty"`

	// Stack leads to Location.
	Stack stacks.Stack `json:"-"`

	drawn *account.Entry
}

// A Part is one kind of work within an entry. Its share is of that entry.
type Part struct {
	What  string  `json:"what"`
	Share float64 `json:"share"`
}

func newCPUAccount(cpu *account.CPU) *Account {
	a := &Account{Unit: "cores", Total: cpu.Total}
	for _, drawn := range cpu.Entries {
		e := &Entry{
			What: drawn.What, Amount: drawn.Cores, Share: cpu.Share(drawn.Cores), Related: findings.RelatedLines(drawn.Related),
			Dependency: drawn.Dependency, Hint: drawn.Hint, drawn: drawn,
			Estimated: drawn.Charges.Where(func(c *account.Charge) bool { return c.Estimated }).Cores(),
		}
		if drawn.Site != nil {
			e.Location = new(findings.At(drawn.Site.At))
			e.Stack = drawn.Site.Stack
		}
		for _, part := range drawn.Parts {
			e.Parts = append(e.Parts, Part{part.What, part.Cores / drawn.Cores})
		}
		a.Entries = append(a.Entries, e)
	}
	a.Entries = append(a.Entries, &Entry{
		What: "not seen by the profile", Amount: cpu.Remainder, Share: cpu.Share(cpu.Remainder), Related: []findings.Related{}, Remainder: true,
	})
	return a
}

// markClaims names, in each entry, the rule of the first finding that claims most of it.
func (a *Account) markClaims(found []findings.Finding) {
	for _, e := range a.Entries {
		e.Rule = ""
	}
	for _, f := range slices.Backward(found) {
		claimed := map[*account.Entry]float64{}
		for _, c := range f.Claim {
			claimed[c.Entry] += c.Cores
		}
		for _, e := range a.Entries {
			if !e.Remainder && claimed[e.drawn] > e.Amount/2 {
				e.Rule = f.Rule
			}
		}
	}
}

// Scattered reports whether the entry is only the sum of the paths that are too small to list.
func (e *Entry) Scattered() bool { return e.drawn != nil && e.drawn.Scattered }
