package demo

import "time"

const (
	ruleDepth = 150
	batchSize = 25
)

func stackGrowth(fixed bool) error {
	requests := make(chan uint64, batchSize)
	for range 2 {
		go func() {
			for request := range requests {
				decide(request)
			}
		}()
	}
	every(5*time.Millisecond, func() {
		for request := range uint64(batchSize) {
			if fixed {
				requests <- request
			} else {
				go decide(request) // the fault: each starts with a small stack
			}
		}
	})
	return nil
}

func decide(request uint64) { result.Add(evaluate(request, ruleDepth)) }

// evaluate stands for an interpreter that calls itself for each nested rule.
func evaluate(request uint64, depth int) uint64 { // the fault: outgrows the stack six times over
	var scope [64]uint64
	scope[request%64] = digest(request, 40)
	if depth == 0 {
		return scope[0]
	}
	return evaluate(request+1, depth-1) + scope[depth%64] // the fault: recurses
}
