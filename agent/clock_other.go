//go:build !unix && !windows

package agent

func readClock() *counters { return nil }
