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
	HeapGoal
	// Sync opens a generation.
	Sync
	// TaskBegin starts Task, of the type named by Reason, under the parent task in Value.
	TaskBegin
	TaskEnd
	// Log is a message of the program's own: Text, in the category named by Reason.
	Log
	// Label says, in Reason, which kind of GC worker Goroutine is until it stops.
	Label
	// Sample is a tick of the CPU profiler, if that ran beside the trace.
	Sample
)

func (k Kind) isMetric() bool { return Procs <= k && k <= HeapGoal }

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

	Thread int64
	Waker  StackID // the Actor's stack, when it wakes Goroutine
	Task   uint64  // 0 outside any task
	Text   string
}

// Decoded events wait for their turn in packed form, a fifth of the size of an Event.

// maxPackedEvent is room enough for any one event but for its Text.
const maxPackedEvent = 2 + 13*binary.MaxVarintLen64

// These bits, beside the kind, announce fields that most events lack.
const (
	hasThread = 1 << (5 + iota)
	hasWaker
	hasTask // and Text and Value
)

func (e *Event) pack(b []byte, previous time.Duration) []byte {
	head := len(b)
	b = append(b, byte(e.Kind), byte(e.From)<<4|byte(e.To))
	b = binary.AppendVarint(b, int64(e.Time-previous))
	b = binary.AppendUvarint(b, uint64(e.Proc-None))
	if e.Kind.isMetric() {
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
	if e.Thread != None {
		b[head] |= hasThread
		b = binary.AppendUvarint(b, uint64(e.Thread))
	}
	if e.Waker != 0 {
		b[head] |= hasWaker
		b = binary.AppendUvarint(b, uint64(e.Waker))
	}
	if e.Task != 0 || e.Text != "" {
		b[head] |= hasTask
		b = binary.AppendUvarint(b, e.Task)
		b = binary.AppendUvarint(b, e.Value)
		b = binary.AppendUvarint(b, uint64(len(e.Text)))
		b = append(b, e.Text...)
	}
	return b
}

// unpack overwrites e, which holds the event before, and returns the rest of b.
func (e *Event) unpack(b []byte) []byte {
	head, before := b[0], e.Time
	*e = Event{}
	e.Kind, e.From, e.To = Kind(head&(hasThread-1)), State(b[1]>>4), State(b[1]&15)
	e.Goroutine, e.Actor, e.Thread = None, None, None
	r := unpacker{b, 2}
	e.Time = before + time.Duration(r.signed())
	e.Proc = int64(r.unsigned()) + None
	if e.Kind.isMetric() {
		e.Value = r.unsigned()
		return b[r.at:]
	}
	if e.Kind == ProcStart || e.Kind == ProcStop {
		return b[r.at:]
	}
	e.Goroutine = int64(r.unsigned()) + None
	e.Actor = e.Goroutine + r.signed()
	e.Reason, e.Stack = StringID(r.unsigned()), StackID(r.unsigned())
	if e.From == NotExist {
		e.Start = StackID(r.unsigned())
	}
	if head&hasThread != 0 {
		e.Thread = int64(r.unsigned())
	}
	if head&hasWaker != 0 {
		e.Waker = StackID(r.unsigned())
	}
	if head&hasTask != 0 {
		e.Task, e.Value = r.unsigned(), r.unsigned()
		n := int(r.unsigned())
		e.Text, r.at = string(b[r.at:r.at+n]), r.at+n
	}
	return b[r.at:]
}

// An unpacker reads varints that pack wrote. Unlike binary.Uvarint, it checks nothing and is inlined.
type unpacker struct {
	b  []byte
	at int
}

func (r *unpacker) unsigned() (v uint64) {
	for shift := 0; ; shift += 7 {
		c := r.b[r.at]
		r.at++
		if v |= uint64(c&0x7f) << (shift & 63); c < 0x80 {
			return v
		}
	}
}

func (r *unpacker) signed() int64 {
	v := r.unsigned()
	return int64(v>>1) ^ -int64(v&1)
}
