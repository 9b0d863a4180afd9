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
	table  *Table
	brief  bool
	synced bool
	// The parser's stack handles pin the whole generation, so these live no longer than it.
	stacks  map[trace.Stack]StackID
	strings map[string]StringID
	err     error

	// A program repeats itself, so the last two stacks usually foretell the next. That
	// spares most events the lookup in stacks, which is a twentieth of the time to decode.
	guesses      [1 << 10]stackGuess
	last, before StackID
	// byLength does the same for strings: a trace has few, and their lengths mostly differ.
	byLength [32]stringGuess
}

type stringGuess struct {
	text string
	id   StringID
}

type stackGuess struct {
	stack trace.Stack
	id    StackID
}

// decode calls emit for each event of g, until it returns false.
func (r *Reader) decode(g Generation, emit func(*Event) bool) (err error) {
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
	body := io.MultiReader(bytes.NewReader(r.Trace.header), io.NewSectionReader(r.Trace.r, g.Offset, g.Size))
	parser, err := trace.NewReader(bufio.NewReaderSize(body, 64<<10))
	if err != nil {
		return err
	}
	d := decoder{table: r.Table, brief: r.Brief, stacks: map[trace.Stack]StackID{}, strings: map[string]StringID{}}
	var out Event
	for d.err == nil {
		in, err := parser.ReadEvent()
		if err != nil {
			// An EOF that is wrapped means that the data ran out too soon.
			if errors.Is(err, io.EOF) && errors.Unwrap(err) == nil {
				return nil
			}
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
	"/gc/heap/goal:bytes":                HeapGoal,
}

// convert fills out, and reports whether in is of a kind that is kept.
func (d *decoder) convert(in *trace.Event, out *Event) bool {
	*out = Event{}
	out.Time, out.Actor, out.Proc = time.Duration(in.Time()), int64(in.Goroutine()), int64(in.Proc())
	out.Goroutine, out.Thread = None, None
	switch kind := in.Kind(); kind {
	case trace.EventStateTransition:
		return d.transition(in, out)
	case trace.EventRegionBegin, trace.EventRegionEnd:
		if out.Kind = RegionEnd; kind == trace.EventRegionBegin {
			out.Kind = RegionBegin
		}
		r := in.Region()
		out.Goroutine, out.Reason = out.Actor, d.name(regionNames, r.Type)
		out.Task, out.Stack = taskID(r.Task), d.stack(in.Stack())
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
		if r.Scope.Kind == trace.ResourceProc {
			out.Proc = int64(r.Scope.Proc())
		}
		out.Thread, out.Stack = int64(in.Thread()), d.stack(in.Stack())
		return true
	}
	return d.annotation(in, out)
}

// annotation converts the events that change no state.
func (d *decoder) annotation(in *trace.Event, out *Event) bool {
	switch kind := in.Kind(); kind {
	case trace.EventSync: // the parser closes a generation with one too
		first := !d.synced
		out.Kind, d.synced = Sync, true
		return first
	case trace.EventTaskBegin:
		t := in.Task()
		out.Kind, out.Task, out.Value, out.Reason = TaskBegin, taskID(t.ID), taskID(t.Parent), d.name(taskNames, t.Type)
	case trace.EventTaskEnd:
		out.Kind, out.Task = TaskEnd, taskID(in.Task().ID)
	case trace.EventLog:
		out.Kind = Log
		if !d.brief {
			l := in.Log()
			out.Task, out.Text, out.Reason = taskID(l.Task), l.Message, d.name(logNames, l.Category)
		}
	case trace.EventLabel:
		out.Kind, out.Reason = Label, d.string(in.Label().Label)
	case trace.EventStackSample:
		out.Kind = Sample
	default:
		return false
	}
	out.Goroutine, out.Stack = out.Actor, d.stack(in.Stack())
	return true
}

func taskID(id trace.TaskID) uint64 {
	if id == trace.NoTask {
		return 0
	}
	return uint64(id)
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
	// At any other transition, the thread is the one that the goroutine ran on.
	newThread := to == trace.GoRunning || to == trace.GoSyscall || from == trace.GoWaiting || from == trace.GoNotExist
	if newThread && !d.brief {
		out.Thread = int64(in.Thread())
	}
	if from == trace.GoWaiting && to == trace.GoRunnable {
		out.Waker = d.stack(in.Stack())
	}
	return true
}

func (d *decoder) stack(s trace.Stack) StackID {
	if s == trace.NoStack {
		return 0
	}
	guess := &d.guesses[(d.last*37+d.before)%StackID(len(d.guesses))]
	if guess.stack != s {
		id, ok := d.stacks[s]
		if !ok && d.err == nil {
			id, d.err = d.table.addStack(s)
			d.stacks[s] = id
		}
		*guess = stackGuess{s, id}
	}
	d.before = d.last
	d.last = guess.id
	return guess.id
}

// name is string for a name that the program chose.
func (d *decoder) name(kind nameKind, name string) StringID {
	if guess := &d.byLength[len(name)%len(d.byLength)]; guess.text == name {
		return guess.id
	}
	if _, known := d.strings[name]; !known && !d.table.admit(kind, name) {
		name = overflowNames[kind]
	}
	return d.string(name)
}

func (d *decoder) string(s string) StringID {
	if s == "" {
		return 0
	}
	guess := &d.byLength[len(s)%len(d.byLength)]
	if guess.text != s {
		id, ok := d.strings[s]
		if !ok {
			id = d.table.addString(s)
			d.strings[s] = id
		}
		*guess = stringGuess{s, id}
	}
	return guess.id
}
