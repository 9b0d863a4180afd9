package goruntime

import (
	"cmp"
	"context"
	"slices"
	"sort"
)

// Timers is the timers that wait in the heaps of the Ps and are not stopped.
// Since Go 1.23, a timer with a channel is there only while a goroutine waits on that channel.
type Timers struct {
	Groups  []TimerGroup // largest first
	Total   int
	Sampled bool // the counts are scaled up from an even sample
}

// A TimerGroup is the timers that will do the same thing. Its addresses are those in the process.
type TimerGroup struct {
	Count int
	// Func is what the runtime will call: "time.goFunc" for time.AfterFunc, "time.sendTime" for a timer
	// with a channel, "runtime.goroutineReady" for time.Sleep, "runtime.netpollDeadline" and the like for deadlines.
	Func string
	// Starts is the function that time.AfterFunc was given, such as "context.WithDeadlineCause.func2".
	Starts           string
	FuncPC, StartsPC uint64
	Periodic         bool
}

// timerSample is enough to give any group's share to within 1% of all timers.
const timerSample = 10_000

// Timers reads the pending timers, or a sample of them.
func (rt *Runtime) Timers(ctx context.Context) (*Timers, error) {
	timers, err := rt.readTimers(ctx)
	return confirmed(rt.Meter, timers, err)
}

func (rt *Runtime) readTimers(ctx context.Context) (*Timers, error) {
	l := &rt.timer
	if err := cmp.Or(rt.lacks("p", rt.p.timers), rt.lacks("timer", l.entry, l.owner, cmp.Or(l.state, l.status), l.period, l.f, l.arg)); err != nil {
		return nil, err
	}
	values, err := rt.readGlobals()
	if err != nil {
		return nil, err
	}
	ps, err := rt.readPs(values)
	if err != nil {
		return nil, err
	}
	entries, total, err := rt.sampleHeaps(ps)
	if err != nil {
		return nil, err
	}
	owners := addrs{}
	for _, p := range ps {
		owners[p.addr+l.ownerAt] = true
	}

	counts, seen, invalid := map[TimerGroup]int{}, addrs{}, 0
	// A heap is reordered all the time, so each timer is read soon after the entry that points to it.
	for batch := range slices.Chunk(entries, batchSize) {
		pointers, err := rt.readColumn(ctx, batch, l.entry)
		if err != nil {
			return nil, err
		}
		pointers = slices.DeleteFunc(pointers, func(t uint64) bool {
			again := seen[t]
			seen[t] = true
			return again || t == 0
		})
		n, err := rt.countTimers(ctx, pointers, owners, counts)
		if err != nil {
			return nil, err
		}
		invalid += n
	}
	if invalid > len(entries)/2 {
		return nil, implausible("the timers")
	}
	return describeTimers(counts, float64(total)/float64(max(len(entries), 1))), nil
}

// sampleHeaps returns the addresses of an even sample of the entries in all heaps, and how many entries there are.
func (rt *Runtime) sampleHeaps(ps []rawP) (entries []uint64, total int, err error) {
	ends := make([]int, len(ps))
	for i, p := range ps {
		if p.timersLen > maxTimers {
			return nil, 0, implausible("the timers of a P")
		}
		total += int(p.timersLen)
		ends[i] = total
	}
	for _, n := range spread(total, timerSample) {
		i := sort.SearchInts(ends, n+1)
		entries = append(entries, ps[i].timers+(ps[i].timersLen-uint64(ends[i]-n))*rt.timer.entrySize)
	}
	return entries, total, nil
}

// countTimers adds the pending ones among timers to counts, and returns how many are not timers at all.
func (rt *Runtime) countTimers(ctx context.Context, timers []uint64, owners addrs, counts map[TimerGroup]int) (invalid int, err error) {
	l := &rt.timer
	rows, err := readFields(rt.mem, timers, l.owner, cmp.Or(l.state, l.status), l.period, l.f, l.arg.word(1))
	if err != nil {
		return 0, err
	}
	var closures, args []uint64
	var periodic []bool
	for _, r := range rows {
		switch {
		case r == nil || r[0] != 0 && !owners[r[0]]:
			invalid++
		case r[0] != 0 && l.isPending(r[1]): // Without an owner, it has just fired.
			periodic, closures, args = append(periodic, int64(r[2]) > 0), append(closures, r[3]), append(args, r[4])
		}
	}
	funcs, err := rt.readColumn(ctx, closures, firstWord)
	if err != nil {
		return 0, err
	}

	// Only for goFunc is the argument a closure. For the others it may be the program's data, and is left alone.
	var afterFuncs []TimerGroup
	closures = closures[:0]
	for i, pc := range funcs {
		g := TimerGroup{FuncPC: pc, Periodic: periodic[i]}
		switch g.Func = rt.entryName(pc); g.Func {
		case "":
			invalid++
		case "time.goFunc":
			afterFuncs, closures = append(afterFuncs, g), append(closures, args[i])
		default:
			counts[g]++
		}
	}
	starts, err := rt.readColumn(ctx, closures, firstWord)
	if err != nil {
		return 0, err
	}
	for i, g := range afterFuncs {
		if g.Starts = rt.entryName(starts[i]); g.Starts != "" {
			g.StartsPC = starts[i]
		}
		counts[g]++
	}
	return invalid, nil
}

func (l *timerLayout) isPending(value uint64) bool {
	if l.state.found() {
		const heaped, zombie = 1, 4
		return value&(heaped|zombie) == heaped
	}
	const waiting, modifying, moving = 1, 6, 9 // Between the last two: modified earlier, modified later.
	return value == waiting || value >= modifying && value <= moving
}

// entryName returns the name of the function that begins at pc, or "".
func (rt *Runtime) entryName(pc uint64) string {
	if f, ok := rt.funcAt(pc); ok && f.Entry+rt.bias == pc {
		return f.Name
	}
	return ""
}

func describeTimers(counts map[TimerGroup]int, weight float64) *Timers {
	t := &Timers{Sampled: weight > 1}
	for g, n := range counts {
		g.Count = scaled(n, weight)
		t.Groups = append(t.Groups, g)
		t.Total += g.Count
	}
	slices.SortFunc(t.Groups, func(a, b TimerGroup) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.FuncPC, b.FuncPC), cmp.Compare(a.StartsPC, b.StartsPC))
	})
	return t
}
