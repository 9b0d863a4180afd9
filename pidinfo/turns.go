package pidinfo

const (
	// lightPercent is the share of a CPU below which reading all about a task
	// would cost a noticeable part of what the task itself does.
	lightPercent = 1

	// readsPerTurn is how many light tasks are read in full in one sample:
	// enough for all of them when a few programs are watched.
	readsPerTurn = 8

	// keepUpTo is the longest turn for which an open file pays.
	keepUpTo = 8
)

// turns spreads over several samples a read that rarely has news, among the
// light tasks: those that run in every interval, but only briefly.
type turns struct {
	length uint32 // in samples
	tasks  int    // light ones so far in this sample
}

// begin sets the length of turns from the number of tasks in the last sample.
func (t *turns) begin() {
	t.length = uint32(min(max((t.tasks+readsPerTurn-1)/readsPerTurn, 1), auditEvery))
	t.tasks = 0
}

// due counts a light task and reports whether it is its turn. Its phase goes
// up by one with each sample.
func (t *turns) due(phase uint32) bool {
	t.tasks++
	return phase%t.length == 0
}

// keep returns h if its file is read often enough to stay open.
func (t *turns) keep(h *handle) *handle {
	if h != nil && *h == 0 && t.length > keepUpTo {
		return nil
	}
	return h
}
