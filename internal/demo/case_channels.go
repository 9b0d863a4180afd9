package demo

import "time"

const sensors = 2000

// channelContention reads every sensor a hundred times a second: with a goroutine
// for each, woken through one channel, or in a plain loop.
func channelContention(fixed bool) error {
	due, quit := make(chan uint64), make(chan struct{})
	if !fixed {
		for range sensors {
			go poll(due, quit)
		}
	}
	every(10*time.Millisecond, func() {
		for sensor := range uint64(sensors) {
			if fixed {
				readSensor(sensor)
			} else {
				due <- sensor
			}
		}
	})
	return nil
}

func poll(due <-chan uint64, quit <-chan struct{}) {
	for {
		select { // the fault: a wake-up for each tiny job
		case sensor := <-due:
			readSensor(sensor)
		case <-quit:
			return
		}
	}
}

func readSensor(sensor uint64) { result.Add(digest(sensor, 50)) }
