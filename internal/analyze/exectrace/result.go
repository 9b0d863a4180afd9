package exectrace

import (
	"errors"
	"fmt"
)

// A Result says how much of a trace was analysed.
type Result struct {
	Generations int   // analysed
	Dropped     int64 // bytes that were not
	Cause       error // of the first loss
}

var (
	errInterrupted = errors.New("the analysis was interrupted")
	errCut         = errors.New("the trace ends in a broken tail")
	errNoEvents    = errors.New("the trace has no events")
)

// NewResult returns the Result of having read nothing of t yet.
func NewResult(t *Trace) Result {
	r := Result{Dropped: t.Tail}
	for _, g := range t.Generations {
		r.Dropped += g.Size
	}
	return r
}

// Count takes what a Visitor's EndGeneration is told.
func (r *Result) Count(g Generation, err error) {
	if err == nil {
		r.Generations++
		r.Dropped -= g.Size
	} else if r.Cause == nil {
		r.Cause = fmt.Errorf("the trace is cut or damaged (%w)", err)
	}
}

// Close settles the Cause, and fails if nothing of use was read. Measured says that the events covered some time.
func (r *Result) Close(measured, interrupted bool) error {
	switch {
	case interrupted:
		r.Cause = errInterrupted
	case r.Cause == nil && r.Dropped > 0:
		r.Cause = errCut
	}
	switch {
	case measured && (r.Generations > 0 || interrupted):
		return nil
	case r.Cause == nil:
		return errNoEvents
	}
	return r.Cause
}
