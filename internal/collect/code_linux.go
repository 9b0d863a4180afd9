package collect

import (
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect/machinecode"
)

// addressWeights says how often each code address of a process was seen on a stack.
type addressWeights map[uint64]float64

// add counts a stack. Its return addresses will do as they are, since no Go function ends with a call.
func (w addressWeights) add(stack []uint64, weight float64) {
	for _, addr := range stack {
		w[addr] += weight
	}
}

// addCode stores what the executable shows about the code that the sources saw.
// A capture is whole without it, so a failure is passed over.
func (x *outside) addCode(c *capture.Capture) {
	binary, err := x.image.Go()
	if err != nil {
		return
	}
	var sources []addressWeights
	if x.perf != nil {
		sources = append(sources, x.perf.seen)
	}
	if x.memory != nil {
		sources = append(sources, x.memory.seen)
	}
	// Samples and goroutines are counted in different units, so each source gets the same weight in all.
	seen := addressWeights{}
	bias := x.image.Bias()
	for _, source := range sources {
		var total float64
		for _, weight := range source {
			total += weight
		}
		for addr, weight := range source {
			if binary.Module.Text.Contains(addr - bias) {
				seen[addr-bias] += weight / total
			}
		}
	}
	began := time.Now()
	code := machinecode.Read(binary, seen)
	_ = c.AddJSON(capture.Part{Kind: capture.Code, Source: "executable", Start: began, End: time.Now()}, code)
}
