package tui

import (
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/secrets"
	"github.com/gowhy/gowhy/pidinfo"
)

const (
	// maxCommand is more of a command line than a screen shows or a search needs.
	maxCommand = 4096
	// lateWeight makes task.lately a mean of about the last ten samples.
	lateWeight = 0.1
)

// A reading is a figure that may be unknown.
type reading struct {
	v     float64
	known bool
}

func readingOf[T int | uint64](v goruntime.Value[T]) reading { return reading{float64(v.V), v.Known} }

// A task is a process or a thread.
type task struct {
	id             int
	name           string
	state          byte
	started, total time.Duration
	cpu, wait      reading // percent of one CPU
	lately         float64
	history        series
}

// update takes in a sample. Rates are unknown in the first.
func (t *task) update(from *pidinfo.Task, first bool) {
	t.id, t.name, t.state, t.started, t.total = from.ID, from.Name, from.State, from.Started, from.Total.CPU
	if first {
		return
	}
	t.cpu = reading{from.Percent(from.Recent.CPU), true}
	t.wait = reading{from.Percent(from.Recent.RunQueueWait), from.Known.Has(pidinfo.FieldRunQueueWait)}
	t.lately += (t.cpu.v - t.lately) * lateWeight
	t.history.push(t.cpu.v)
}

// A process is the view's own copy of a survey's, which the next sample overwrites while this one is shown.
type process struct {
	task
	parent               *process
	threads              []*task // by id
	user, args, command  string
	searchable           string
	kernel, hidden, gone bool
	numThreads           int
	rss                  uint64
	system               float64 // percent of one CPU
	disk                 reading // bytes a second
	runtime              *survey.Go

	rssHistory, goroutineHistory, gcHistory series

	folded, flipped bool // by the user: its children are hidden; its threads are shown unlike those of the others

	revision, seenIn int
	storage          reading
}

// A model is the machine as of the latest sample, with its recent past.
type model struct {
	samples    int
	time, boot time.Time
	system     pidinfo.System
	partial    bool
	busy       series // percent of all CPUs
	used       series // bytes of memory

	highestID int        // of any task so far
	processes []*process // by pid
	bySource  map[*survey.Process]*process
}

func (m *model) add(s *survey.Sample) {
	m.samples++
	m.time, m.boot, m.partial = s.Time, s.Boot, s.Partial
	if s.System != nil {
		m.system = *s.System
		m.system.Processors = slices.Clone(s.System.Processors)
		if t := m.system.All.Recent; t.Sum() > 0 {
			m.busy.push(100 * busyShare(t))
		}
		m.used.push(float64(usedMemory(&m.system)))
	}
	if m.bySource == nil {
		m.bySource = map[*survey.Process]*process{}
	}
	m.processes = m.processes[:0]
	for _, from := range s.Processes {
		p := m.bySource[from]
		if p == nil {
			p = &process{revision: -1}
			m.bySource[from] = p
		}
		p.update(from, s.Interval)
		if m.highestID = max(m.highestID, p.id); len(p.threads) > 0 {
			m.highestID = max(m.highestID, p.threads[len(p.threads)-1].id)
		}
		p.seenIn, m.processes = m.samples, append(m.processes, p)
	}
	for from, p := range m.bySource {
		if p.gone = p.seenIn != m.samples; p.gone {
			delete(m.bySource, from)
		}
	}
	for i, from := range s.Processes {
		m.processes[i].parent = m.bySource[from.Parent]
	}
}

func (p *process) update(from *survey.Process, interval time.Duration) {
	p.task.update(&from.Task, interval == 0)
	p.name, p.user, p.kernel, p.hidden = from.Program, from.User, from.Kernel, from.Hidden
	p.numThreads, p.rss, p.system = from.NumThreads, from.RSS, from.Percent(from.Recent.System)
	p.rssHistory.push(float64(p.rss))
	if p.revision != from.Revision {
		p.revision = from.Revision
		p.describe(from.Args)
	}

	storage := reading{float64(from.IO.StorageRead + from.IO.StorageWritten), from.Known.Has(pidinfo.FieldIO)}
	if p.disk = (reading{}); storage.known && p.storage.known && interval > 0 {
		p.disk = reading{max(storage.v-p.storage.v, 0) / interval.Seconds(), true}
	}
	p.storage = storage

	if from.Go == nil {
		p.runtime = nil
	} else {
		if p.runtime == nil {
			p.runtime = new(survey.Go)
		}
		*p.runtime = *from.Go
		p.goroutineHistory.push(goroutines(p.runtime).v)
		p.gcHistory.push(gcRate(p.runtime).v)
	}
	p.updateThreads(from.Threads, interval == 0)
}

// describe words the command line. Secrets are masked, since screens are shared.
func (p *process) describe(args []string) {
	args = secrets.Args(args)
	join := func(args []string) string {
		s := strings.Join(args, " ")
		return safetext.String(s[:min(len(s), maxCommand)])
	}
	p.command = join(args)
	if p.args = p.command; len(args) > 0 && strings.TrimPrefix(path.Base(args[0]), "-") == p.name {
		p.args = join(args[1:])
	}
	p.searchable = strings.ToLower(strings.Join([]string{strconv.Itoa(p.id), p.user, safetext.String(p.name), p.command}, " "))
}

func (p *process) updateThreads(from []pidinfo.Task, first bool) {
	same := func(t *task, from *pidinfo.Task) bool { return t.id == from.ID && t.started == from.Started }
	old, changed := p.threads, len(p.threads) != len(from)
	for i := 0; i < len(from) && !changed; i++ {
		changed = !same(old[i], &from[i])
	}
	if changed {
		p.threads = make([]*task, len(from))
		for i := range from {
			if at, found := slices.BinarySearchFunc(old, from[i].ID, func(t *task, id int) int { return t.id - id }); found && same(old[at], &from[i]) {
				p.threads[i] = old[at]
			} else {
				p.threads[i] = new(task)
			}
		}
	}
	for i, t := range p.threads {
		// The kernel gives a process the state of its main thread, which in a Go program mostly sleeps.
		if t.update(&from[i], first); t.state == 'R' && p.state != 'Z' || t.state == 'D' && p.state == 'S' {
			p.state = t.state
		}
	}
}

// title names a process in a sentence.
func (p *process) title() string { return p.name + " (pid " + strconv.Itoa(p.id) + ")" }

func goroutines(g *survey.Go) reading { return readingOf(g.Stats.Goroutines) }

func gcRate(g *survey.Go) reading {
	rate, known := g.Rate(func(s *goruntime.Stats) goruntime.Value[uint64] { return s.GCCycles })
	return reading{rate, known}
}

// busyShare leaves out the time that a hypervisor took, which no process here used.
func busyShare(t pidinfo.ProcessorTimes) float64 {
	return float64(t.Sum()-t.Idle-t.IOWait-t.Steal) / float64(max(t.Sum(), 1))
}

func usedMemory(s *pidinfo.System) uint64 {
	spare := s.MemoryFree + s.MemoryCached
	if s.Known.Has(pidinfo.FieldMemoryAvailable) {
		spare = s.MemoryAvailable
	}
	return s.MemoryTotal - min(spare, s.MemoryTotal)
}
