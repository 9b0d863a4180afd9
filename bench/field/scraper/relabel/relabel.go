// Package relabel rewrites and drops series by their labels.
package relabel

import (
	"slices"

	"example.com/field/harness"
)

// A Label is one name and value of a series.
type Label struct{ Name, Value string }

// Labels identify a series.
type Labels []Label

// A Rule returns the new labels of a series, or nil to drop it.
type Rule interface{ Apply(Labels) Labels }

// A Chain applies its rules in turn.
type Chain []Rule

// Apply implements Rule.
func (c Chain) Apply(labels Labels) Labels {
	for _, rule := range c {
		labels = rule.Apply(labels)
	}
	return labels
}

// Rename gives a label another name.
type Rename struct{ From, To string }

// Apply implements Rule.
func (r Rename) Apply(labels Labels) Labels {
	for i := range labels {
		if labels[i].Name == r.From {
			labels[i].Name = r.To
		}
	}
	return labels
}

// DropListed drops a series if a label has one of some values.
type DropListed struct {
	label  string
	values []string
}

// NewDropListed returns the rule for a label and its unwanted values.
func NewDropListed(label string, values []string) *DropListed {
	return &DropListed{label: label, values: slices.Sorted(slices.Values(values))}
}

// Apply implements Rule.
func (d *DropListed) Apply(labels Labels) Labels {
	for _, label := range labels {
		if label.Name == d.label && d.lists(label.Value) {
			return nil
		}
	}
	return labels
}

func (d *DropListed) lists(value string) bool {
	if harness.Fixed {
		_, found := slices.BinarySearch(d.values, value)
		return found
	}
	return slices.Contains(d.values, value) // CAUSE
}
