package demo

import (
	"encoding/binary"
	"time"
)

const frameBytes = 16 << 10

// An encoder builds frames. The last one stays, to be sent again on request.
type encoder struct {
	reuse bool
	last  []byte
}

func gcPressure(fixed bool) error {
	e, sequence := &encoder{reuse: fixed}, uint64(0)
	every(5*time.Millisecond, func() {
		for range 200 {
			sequence++
			e.encode(sequence)
		}
	})
	return nil
}

func (e *encoder) encode(sequence uint64) {
	frame := e.last
	if frame == nil || !e.reuse {
		frame = make([]byte, frameBytes) // the fault: a new buffer for every frame
	}
	binary.BigEndian.PutUint64(frame, digest(sequence, 800))
	e.last = frame
}
