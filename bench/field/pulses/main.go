// Timestamps the pulses of several clock devices (pipes here).
//
// Symptom: cpu
// Kind: too frequent timer
// Source: https://github.com/jclark/satpulse/issues/15
// Lead: frequent-wakeups
package main

import (
	"syscall"
	"time"

	"example.com/field/harness"
)

type device struct {
	fd    int
	grace time.Duration
}

// next reports whether an event came within the grace period; one that comes later is not stale.
func (d *device) next() bool {
	var set syscall.FdSet
	set.Bits[d.fd/64] |= 1 << (d.fd % 64)
	limit := syscall.NsecToTimeval(int64(d.grace))
	if n, _ := syscall.Select(d.fd+1, &set, nil, nil, &limit); n <= 0 { // CAUSE
		return false
	}
	var event [8]byte
	harness.Must(syscall.Read(d.fd, event[:]))
	return true
}

func (d *device) follow() {
	for {
		if d.next() {
			harness.Sink.Add(time.Now().UnixNano() & 1)
		}
	}
}

func main() {
	harness.Start()
	grace := 100 * time.Microsecond // CAUSE
	if harness.Fixed {
		grace = 100 * time.Millisecond
	}
	var feeds []int
	for range 8 {
		var p [2]int
		harness.Check(syscall.Pipe(p[:]))
		feeds = append(feeds, p[1])
		go (&device{fd: p[0], grace: grace}).follow()
	}
	go harness.Pace(40, func(n int) { harness.Must(syscall.Write(feeds[n%len(feeds)], make([]byte, 8))) })
	harness.Run()
}
