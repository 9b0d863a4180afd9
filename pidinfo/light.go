package pidinfo

const (
	// lightPercent is the share of a CPU below which reading all about a task
	// would cost a noticeable part of what the task itself does.
	lightPercent = 1

	// fewLight is how many light tasks are still read in full at every sample:
	// enough for a few programs, and about a tenth of a millisecond.
	fewLight = 16
)

// A lightCount counts the tasks that run in every interval, but only briefly.
// When they are many, a read that rarely has news waits for their audit.
type lightCount struct{ last, current int }

func (c *lightCount) begin() { c.last, c.current = c.current, 0 }

// add counts a light task and reports whether they are few.
func (c *lightCount) add() (few bool) {
	c.current++
	return max(c.last, c.current) <= fewLight
}
