package main

import (
	"gopkg.in/inf.v0"

	"example.com/field/harness"
)

// A quantity is an exact amount of a resource.
type quantity struct {
	amount inf.Dec
	milli  int64 // only in the twin
}

func parseQuantity(text string) *quantity {
	q := &quantity{}
	harness.Check(q.amount.UnmarshalText([]byte(text)))
	if harness.Fixed {
		q.milli = q.milliValue()
	}
	return q
}

// milliValue returns the amount in thousandths, rounded up.
func (q *quantity) milliValue() int64 {
	if q.milli != 0 {
		return q.milli
	}
	rounded := new(inf.Dec).Round(&q.amount, 3, inf.RoundUp) // CAUSE
	return rounded.UnscaledBig().Int64()
}
