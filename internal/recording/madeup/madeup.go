// Package madeup makes up the samples of a machine, for tests and benchmarks that
// need more of them than there is time to take.
package madeup

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/pidinfo"
)

// Began is when every made-up machine starts to be sampled, once a second.
var Began = time.Date(2026, 3, 9, 14, 0, 0, 0, time.UTC)

// Options describes a machine. The same options give the same samples.
type Options struct {
	Seed      uint64
	Processes int
	Threads   int     // in each process
	Busy      float64 // the share of threads that run
	Churn     float64 // the chance that a process is replaced between two samples
}

// A Machine makes samples.
type Machine struct {
	Options
	random *rand.Rand
	sample recording.Sample
	lastID int32
}

// New returns a machine at its start.
func New(o Options) *Machine {
	m := &Machine{Options: o, random: rand.New(rand.NewPCG(o.Seed, 0))}
	m.sample.Time, m.sample.Interval = recording.At(Began), 1e6
	for range o.Processes {
		m.start()
	}
	return m
}

// Header returns the header of the machine's recording.
func (m *Machine) Header() recording.Header {
	return recording.Header{Start: recording.At(Began), Interval: 1e6, Host: fmt.Sprint("host-", m.Seed), Tag: "made-up", CPUs: 2}
}

func (m *Machine) start() {
	p := recording.Process{PPID: m.lastID / 2, NumThreads: int32(m.Threads), RSS: 1000 + m.random.Int64N(30_000)}
	p.Started = recording.Micros(m.sample.Time - recording.At(Began))
	name := fmt.Sprint("worker-", m.random.IntN(20))
	for range m.Threads {
		m.lastID++
		t := recording.Task{ID: m.lastID, Name: name, Priority: 20, State: 'S', Known: uint8(pidinfo.FieldCPUSplit | pidinfo.FieldArgs)}
		if m.random.Float64() < m.Busy {
			t.State = 'R'
		}
		p.Threads = append(p.Threads, t)
	}
	p.Task, p.Args = p.Threads[0], []string{"/usr/bin/" + name, fmt.Sprint("--shard=", m.lastID)}
	m.sample.Processes = append(m.sample.Processes, p)
}

// Next returns the next sample, which is valid until the one after it.
func (m *Machine) Next() *recording.Sample {
	s := &m.sample
	if m.random.Float64() < m.Churn {
		// The younger half comes and goes, as on a real machine.
		i := len(s.Processes)/2 + m.random.IntN((len(s.Processes)+1)/2)
		s.Processes = slices.Delete(s.Processes, i, i+1)
		m.start()
	}
	s.Time += recording.Time(s.Interval)
	for i := range s.Processes {
		p := &s.Processes[i]
		p.CPU, p.User, p.System = 0, 0, 0
		for j := range p.Threads {
			if t := &p.Threads[j]; t.State == 'R' {
				t.User, t.System, t.Wait = recording.Rate(m.random.Uint32N(60_000)), recording.Rate(m.random.Uint32N(10_000)), recording.Rate(m.random.Uint32N(500))
				t.CPU = t.User + t.System
				p.CPU, p.User, p.System = p.CPU+t.CPU, p.User+t.User, p.System+t.System
				p.RSS = max(p.RSS+4*(m.random.Int64N(9)-4), 4)
			}
		}
		p.TotalCPU += recording.Micros(p.CPU)
		s.TotalCPU += recording.Micros(p.CPU)
	}
	return s
}

// Record writes a whole recording of so many samples.
func (m *Machine) Record(out io.Writer, samples int) error {
	w := recording.NewWriter(out, m.Header(), "A made-up machine.\n")
	for range samples {
		if err := w.Write(m.Next()); err != nil {
			return err
		}
	}
	return w.End()
}

// Check says why data is not an ended recording of the machine's next samples, each once.
func (m *Machine) Check(data []byte, samples int) error {
	r, err := recording.Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return err
	}
	found := 0
	err = r.Walk(context.Background(), recording.Walk{To: recording.Forever, Sample: func(s *recording.Sample) error {
		if found++; Text(s) != Text(m.Next()) {
			return fmt.Errorf("sample %d is not the one that was taken", found)
		}
		return nil
	}})
	if err == nil && (found != samples || !r.Ended) {
		err = fmt.Errorf("it has %d samples of %d, and having an end is %v", found, samples, r.Ended)
	}
	return err
}

// Text spells out all of a sample but its number.
func Text(s *recording.Sample) string {
	return fmt.Sprint(s.Time, s.Interval, s.Ahead, s.TotalCPU, s.Partial, s.System, s.Processes)
}
