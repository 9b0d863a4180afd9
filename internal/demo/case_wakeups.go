package demo

import "time"

func frequentWakeups(fixed bool) error {
	printers := make([]chan uint64, 200)
	for i := range printers {
		printers[i] = make(chan uint64, 1)
		go servePrinter(printers[i], fixed)
	}
	job := 0
	every(20*time.Millisecond, func() {
		job++
		printers[job%len(printers)] <- uint64(job)
	})
	return nil
}

func servePrinter(queue <-chan uint64, patient bool) {
	for {
		for !patient && len(queue) == 0 {
			time.Sleep(100 * time.Microsecond) // the fault: polls for a job that comes every four seconds
		}
		result.Add(digest(<-queue, 50_000))
	}
}
