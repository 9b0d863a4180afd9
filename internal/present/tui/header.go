package tui

import (
	"fmt"
	"time"

	"github.com/gowhy/gowhy/internal/units"
	"github.com/gowhy/gowhy/pidinfo"
)

// stalled is the pressure, in percent of the time, from which it is marked.
const stalled = 10

// header describes the whole machine, and counts the processes that are watched.
func (v *view) header() []line {
	if v.samples == 0 {
		return []line{text(strong, " "+v.Host), nil, nil, nil}
	}
	return []line{v.hostLine(), v.cpuLine(), v.memoryLine(), v.countsLine()}
}

func (v *view) hostLine() line {
	s := &v.system
	now := text(faint, v.time.Format(time.TimeOnly))
	if v.paused {
		now = text(warm, "paused at "+v.time.Format(time.TimeOnly))
	}
	var up, load, pressure line
	if !v.boot.IsZero() {
		up = fact("up", units.Age(v.time.Sub(v.boot)))
	}
	if s.Known.Has(pidinfo.FieldLoad) {
		load = fact("load", fmt.Sprintf("%.2f %.2f %.2f", s.Load1, s.Load5, s.Load15))
	}
	if s.Known.Has(pidinfo.FieldCPUPressure | pidinfo.FieldMemoryPressure | pidinfo.FieldIOPressure) {
		stall := func(label string, p pidinfo.Pressure) line {
			i := plain
			if p.Some >= stalled {
				i = warm
			}
			return text(faint, label).add(i, " "+units.WholePercent(p.Some/100))
		}
		pressure = stall("stalled on CPU", s.CPUPressure).extend(v.width, 1, stall("memory", s.MemoryPressure), stall("I/O", s.IOPressure))
	}
	room := v.width - now.width() - 2
	return append(text(strong, " "+v.Host).extend(room, 3, load, pressure, up).fit(room, v.glyphs.more).gap(1), now...)
}

// gauge begins a line with a meter, its reading and its past.
func (v *view) gauge(label, value string, past *series, top float64, i ink, portions ...portion) line {
	width := min(v.width/5, 30)
	l := append(text(strong, " "+label+" "), meter(v.glyphs, width, portions...)...).add(strong, fmt.Sprintf(" %6s", value))
	return l.extend(v.width, 2, past.chart(v.glyphs, i, width*2/3, 1, top)[0])
}

func (v *view) cpuLine() line {
	t := v.system.All.Recent
	if t.Sum() == 0 {
		return v.gauge("CPU", "", &v.busy, 100, calm)
	}
	share := func(d time.Duration) float64 { return float64(d) / float64(t.Sum()) }
	part := func(i ink, label string, d time.Duration) line {
		return text(i, label).add(plain, " "+units.WholePercent(share(d)))
	}
	user, system := t.User+t.Nice, t.System+t.IRQ+t.SoftIRQ
	l := v.gauge("CPU", units.WholePercent(busyShare(t)), &v.busy, 100, calm, portion{share(user), calm}, portion{share(system), hot}, portion{share(t.Steal), warm})
	l = l.extend(v.width, 2, part(calm, "user", user), part(hot, "system", system))
	if share(t.Steal) >= 0.01 {
		l = l.extend(v.width, 2, part(warm, "stolen", t.Steal))
	}
	var cores line
	for _, p := range v.system.Processors {
		cores = cores.add(calm, v.glyphs.levels[1+int(busyShare(p.Recent)*float64(len(v.glyphs.levels)-3)+0.5)])
	}
	return l.extend(v.width, 2, text(faint, units.Plural(len(cores), "CPU")).extend(v.width-l.width()-2, 1, cores))
}

func (v *view) memoryLine() line {
	s := &v.system
	if !s.Known.Has(pidinfo.FieldMemory) || s.MemoryTotal == 0 {
		return nil
	}
	total, used := float64(s.MemoryTotal), float64(usedMemory(s))
	var swap line
	if s.SwapTotal > 0 {
		swap = fact("swap", units.Bytes(float64(s.SwapTotal-s.SwapFree)))
	}
	return v.gauge("Mem", units.Bytes(used), &v.used, total, memory, portion{used / total, memory}).
		extend(v.width, 2, fact("total", units.Bytes(total)), swap, fact("cache", units.Bytes(float64(s.MemoryCached))))
}

func (v *view) countsLine() line {
	var processes, threads, inGo, hidden, zombies int
	for _, p := range v.processes {
		if p.kernel {
			continue
		}
		processes, threads = processes+1, threads+p.numThreads
		switch {
		case p.runtime != nil:
			inGo++
		case p.state == 'Z':
			zombies++
		case p.hidden:
			hidden++
		}
	}
	counted := func(i ink, n int, what string) line {
		if n == 0 {
			return nil
		}
		return text(i, units.Count(int64(n))).add(faint, " "+what)
	}
	var partial line
	if v.partial {
		partial = text(warm, "/proc hides others")
	}
	return text(faint, " Processes ").add(plain, units.Count(int64(processes))).extend(v.width, 3,
		fact("threads", units.Count(int64(threads))), counted(accent, inGo, "in Go"), counted(hot, zombies, "not waited for"),
		partial, counted(plain, hidden, "need root to tell if Go"))
}
