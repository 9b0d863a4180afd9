package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A Stack is all the samples that have the same lines and the same labels.
type Stack struct {
	Frames []Frame // leaf first
	Labels map[string]string
	Weight
}

// Stacks lists the distinct stacks, the heaviest first; in a comparison, the one that changed most.
// It suits a profile of goroutines, where a stack is read as a whole.
func (p *Profile) Stacks() []*Stack {
	var list []*Stack
	byKey := map[string]*Stack{}
	for _, s := range p.Samples {
		labels := map[string]string{}
		for key, values := range s.origin.Label {
			if len(values) > 0 {
				labels[key] = values[0]
			}
		}
		maps.DeleteFunc(labels, func(key, value string) bool { return key == baseLabel || value == "" })
		key := fmt.Sprintf("%d %q", s.Stack, labels)
		if byKey[key] == nil {
			stack := &Stack{Labels: labels}
			for _, frame := range s.Stack {
				stack.Frames = append(stack.Frames, p.Frames[frame])
			}
			byKey[key], list = stack, append(list, stack)
		}
		byKey[key].add(s.Weight)
	}
	slices.SortStableFunc(list, func(a, b *Stack) int { return cmp.Or(heavier(a.Weight, b.Weight), len(a.Frames)-len(b.Frames)) })
	return list
}
