package demo

import (
	"sync"
	"time"
)

func goroutineChurn(fixed bool) error {
	scores := make([]uint64, 200)
	every(5*time.Millisecond, func() {
		for range 12 {
			scoreAll(scores, !fixed)
		}
		result.Add(scores[0])
	})
	return nil
}

func scoreAll(scores []uint64, concurrently bool) {
	var wg sync.WaitGroup
	wg.Add(len(scores))
	for i := range scores {
		if concurrently {
			go score(&scores[i], &wg) // the fault: a goroutine for a hundred nanoseconds of work
		} else {
			score(&scores[i], &wg)
		}
	}
	wg.Wait()
}

func score(item *uint64, wg *sync.WaitGroup) {
	*item = digest(*item, 50)
	wg.Done()
}
