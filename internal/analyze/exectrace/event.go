package exectrace

import (
	"encoding/binary"
	"time"
)

// A Kind says what an Event reports.
type Kind uint8

// The kinds of event.
const (
	// Transition: Goroutine goes From one state To another, with a Reason if it stops or blocks.
	// Stack is its own; when it is created, Stack is the creator's and Start is its first function.
	Transition Kind = iota
	ProcStart
	ProcStop
	// RangeBegin and RangeEnd bracket the activity named by Reason. RangeActive says that it was under way.
	RangeBegin
	RangeActive
	RangeEnd
	// RegionBegin and RegionEnd bracket a region of the program's own, named by Reason.
	RegionBegin
	RegionEnd
	// The metrics, in Value.
	Procs
	HeapBytes
)

// A State is what a goroutine is doing.
type State uint8

// The states. Each generation reports every goroutine again, coming from Undetermined.
const (
	Undetermined State = iota
	NotExist
	Runnable
	Running
	Waiting
	Syscall
)

// None is the Goroutine, Actor or Proc of an event that has none.
const None = -1

// An Event is one thing that happened. Its stacks and strings are numbers in the Table.
type Event struct {
	Time         time.Duration // on the trace's own clock
	Kind         Kind
	From, To     State
	Reason       StringID
	Stack, Start StackID
	Goroutine    int64 // that it happened to
	Actor        int64 // the goroutine that made it happen
	Proc         int64
	Value        uint64
}

// Decoded events wait for their turn in packed form, a fifth of the size of an Event.

// maxPackedEvent is room enough for any one event.
const maxPackedEvent = 2 + 8*binary.MaxVarintLen64

func (e *Event) pack(b []byte, previous time.Duration) []byte {
	b = append(b, byte(e.Kind), byte(e.From)<<4|byte(e.To))
	b = binary.AppendVarint(b, int64(e.Time-previous))
	b = binary.AppendUvarint(b, uint64(e.Proc-None))
	if e.Kind >= Procs {
		return binary.AppendUvarint(b, e.Value)
	}
	if e.Kind == ProcStart || e.Kind == ProcStop {
		return b
	}
	b = binary.AppendUvarint(b, uint64(e.Goroutine-None))
	b = binary.AppendVarint(b, e.Actor-e.Goroutine)
	b = binary.AppendUvarint(b, uint64(e.Reason))
	b = binary.AppendUvarint(b, uint64(e.Stack))
	if e.From == NotExist {
		b = binary.AppendUvarint(b, uint64(e.Start))
	}
	return b
}

// unpack overwrites e, which holds the event before, and returns the rest of b.
func (e *Event) unpack(b []byte) []byte {
	*e = Event{Time: e.Time, Kind: Kind(b[0]), From: State(b[1] >> 4), To: State(b[1] & 15), Goroutine: None, Actor: None}
	b = b[2:]
	unsigned := func() uint64 {
		v, n := binary.Uvarint(b)
		b = b[n:]
		return v
	}
	signed := func() int64 {
		v, n := binary.Varint(b)
		b = b[n:]
		return v
	}
	e.Time += time.Duration(signed())
	e.Proc = int64(unsigned()) + None
	if e.Kind >= Procs {
		e.Value = unsigned()
		return b
	}
	if e.Kind == ProcStart || e.Kind == ProcStop {
		return b
	}
	e.Goroutine = int64(unsigned()) + None
	e.Actor = e.Goroutine + signed()
	e.Reason, e.Stack = StringID(unsigned()), StackID(unsigned())
	if e.From == NotExist {
		e.Start = StackID(unsigned())
	}
	return b
}
