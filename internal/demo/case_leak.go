package demo

import "time"

const replicas = 2

func goroutineLeak(fixed bool) error {
	room, key := 0, uint64(0)
	if fixed {
		room = replicas
	}
	every(5*time.Millisecond, func() {
		key++
		result.Add(firstReply(key, make(chan uint64, room)))
	})
	return nil
}

// firstReply asks every replica and takes the quickest answer.
func firstReply(key uint64, replies chan uint64) uint64 {
	for replica := range uint64(replicas) {
		go ask(key+replica, replies)
	}
	return <-replies
}

func ask(key uint64, replies chan<- uint64) {
	value := digest(key, 20_000)
	replies <- value // the fault: only the first reply is ever received
}
