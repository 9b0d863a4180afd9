package demo

import "time"

func busyLoop(fixed bool) error {
	events := make(chan uint64, 16)
	if fixed {
		go awaitEvents(events)
	} else {
		go pollEvents(events)
	}
	every(20*time.Millisecond, func() { events <- result.Load() })
	return nil
}

func pollEvents(events <-chan uint64) {
	for { // the fault: goes round whether or not there is an event
		select {
		case event := <-events: // the fault: with a default case, this never waits
			result.Add(digest(event, 50_000))
		default: //nolint:staticcheck // spinning is what this demo shows
		}
	}
}

func awaitEvents(events <-chan uint64) {
	for event := range events {
		result.Add(digest(event, 50_000))
	}
}
