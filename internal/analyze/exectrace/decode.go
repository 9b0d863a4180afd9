package exectrace

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"golang.org/x/exp/trace"
)

// A decoder turns one generation into Events. It is the only code that sees the
// parser's own event type, whose interface is not stable.
type decoder struct {
	table *Table
	// The parser's stack handles pin the whole generation, so these live no longer than it.
	stacks  map[trace.Stack]StackID
	strings map[string]StringID
	err     error
}

// decode calls emit for each event of g, until it returns false.
func (t *Trace) decode(g Generation, table *Table, emit func(*Event) bool) (err error) {
	defer func() {
		// The parser trusts some numbers in the file, and panics on them later.
		if p := recover(); p != nil {
			err = fmt.Errorf("the parser gave up: %v", p)
		}
		if err != nil { // its errors may go on with a dump of its state
			line, _, _ := strings.Cut(err.Error(), "\n")
			err = errors.New(strings.TrimRight(line, ": "))
		}
	}()
	body := io.MultiReader(bytes.NewReader(t.header), io.NewSectionReader(t.r, g.Offset, g.Size))
	r, err := trace.NewReader(bufio.NewReaderSize(body, 64<<10))
	if err != nil {
		return err
	}
	d := decoder{table: table, stacks: map[trace.Stack]StackID{}, strings: map[string]StringID{}}
	var out Event
	for d.err == nil {
		in, err := r.ReadEvent()
		if errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) && errors.Unwrap(err) == nil {
			return nil
		}
		if err != nil {
			return err
		}
		if d.convert(&in, &out) && !emit(&out) {
			return nil
		}
	}
	return d.err
}

var states = [...]State{
	trace.GoUndetermined: Undetermined, trace.GoNotExist: NotExist, trace.GoRunnable: Runnable,
	trace.GoRunning: Running, trace.GoWaiting: Waiting, trace.GoSyscall: Syscall,
}

var metrics = map[string]Kind{
	"/sched/gomaxprocs:threads":          Procs,
	"/memory/classes/heap/objects:bytes": HeapBytes,
}

// convert fills out, and reports whether in is of a kind that is kept.
func (d *decoder) convert(in *trace.Event, out *Event) bool {
	*out = Event{Time: time.Duration(in.Time()), Actor: int64(in.Goroutine()), Proc: int64(in.Proc()), Goroutine: None}
	switch kind := in.Kind(); kind {
	case trace.EventStateTransition:
		return d.transition(in, out)
	case trace.EventRegionBegin, trace.EventRegionEnd:
		if out.Kind = RegionEnd; kind == trace.EventRegionBegin {
			out.Kind = RegionBegin
		}
		out.Goroutine, out.Reason = out.Actor, d.regionName(in.Region().Type)
		return true
	case trace.EventMetric:
		m := in.Metric()
		var known bool
		if out.Kind, known = metrics[m.Name]; known {
			out.Value = m.Value.Uint64()
		}
		return known
	case trace.EventRangeBegin, trace.EventRangeActive, trace.EventRangeEnd:
		switch kind {
		case trace.EventRangeBegin:
			out.Kind = RangeBegin
		case trace.EventRangeActive:
			out.Kind = RangeActive
		default:
			out.Kind = RangeEnd
		}
		r := in.Range()
		out.Reason = d.string(r.Name)
		if r.Scope.Kind == trace.ResourceGoroutine {
			out.Goroutine = int64(r.Scope.Goroutine())
		}
		return true
	}
	return false
}

func (d *decoder) transition(in *trace.Event, out *Event) bool {
	st := in.StateTransition()
	if st.Resource.Kind == trace.ResourceProc {
		from, to := st.Proc()
		out.Proc, out.Kind = int64(st.Resource.Proc()), ProcStop
		if to == trace.ProcRunning {
			out.Kind = ProcStart
		}
		return from != trace.ProcUndetermined && from != to
	}
	if st.Resource.Kind != trace.ResourceGoroutine {
		return false
	}
	from, to := st.Goroutine()
	out.Kind, out.Goroutine, out.From, out.To = Transition, int64(st.Resource.Goroutine()), states[from], states[to]
	out.Reason, out.Stack = d.string(st.Reason), d.stack(st.Stack)
	if from == trace.GoNotExist {
		out.Start, out.Stack = out.Stack, d.stack(in.Stack())
	}
	return true
}

func (d *decoder) stack(s trace.Stack) StackID {
	if s == trace.NoStack {
		return 0
	}
	id, ok := d.stacks[s]
	if !ok && d.err == nil {
		id, d.err = d.table.addStack(s)
		d.stacks[s] = id
	}
	return id
}

// maxRegionNames keeps a program that puts an id in each region's name from filling the table.
const maxRegionNames = 10_000

func (d *decoder) regionName(name string) StringID {
	if _, known := d.strings[name]; !known && !d.table.hasRoom(name, maxRegionNames) {
		name = "(other regions)"
	}
	return d.string(name)
}

func (d *decoder) string(s string) StringID {
	if s == "" {
		return 0
	}
	id, ok := d.strings[s]
	if !ok {
		id = d.table.addString(s)
		d.strings[s] = id
	}
	return id
}
