package facts

import "github.com/gowhy/gowhy/internal/analyze/stacks"

// Loops tells, from source or machine code, which lines lie in loops.
var Loops = newFact[LoopFinder]("the loops in the code")

// A LoopFinder returns the loops of a frame's function that hold its line, the innermost first.
// Known is false if nothing shows that function's code.
type LoopFinder func(f stacks.Frame) (loops []stacks.Loop, known bool)

// LoopsAt is the set's LoopFinder, and knows no function if there is none.
func (s *Set) LoopsAt(f stacks.Frame) (loops []stacks.Loop, known bool) {
	find, err := Loops.Get(s)
	if err != nil {
		return nil, false
	}
	return find(f)
}
