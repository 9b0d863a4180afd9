package groups

import (
	"flag"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gowhy/gowhy/internal/collect/goruntime"
	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/pidinfo"
)

// A machine makes up the samples of a survey.
type machine struct {
	*Ledger
	sample survey.Sample
	pid    int
}

func newMachine(opt Options) *machine { return &machine{Ledger: NewLedger(opt)} }

func (m *machine) start(name string, parent *survey.Process) *survey.Process {
	m.pid++
	p := &survey.Process{Program: name, Chosen: true, Born: m.n > 0, Parent: parent}
	p.ID, p.Known = m.pid, Fields
	m.sample.Watched = append(m.sample.Watched, p)
	return p
}

func (m *machine) exit(p *survey.Process) {
	p.Gone = true
	m.sample.Watched = slices.DeleteFunc(m.sample.Watched, func(q *survey.Process) bool { return q == p })
	m.sample.Gone = append(m.sample.Gone, p)
}

func (m *machine) after(d time.Duration) {
	m.sample.Time = m.sample.Time.Add(d)
	m.Add(&m.sample)
	m.sample.Gone, m.sample.Unseen = nil, 0
	for _, p := range m.sample.Watched {
		p.Recent = pidinfo.Times{}
	}
}

func run(p *survey.Process, d time.Duration) {
	p.Recent.CPU, p.Recent.User = p.Recent.CPU+d, p.Recent.User+d
	p.Total.CPU += d
}

func collect(p *survey.Process, cycles uint64) {
	if p.Go == nil {
		p.Go = new(survey.Go)
	}
	p.Go.Stats.GCCycles = goruntime.Value[uint64]{V: p.Go.Stats.GCCycles.V + cycles, Known: true}
}

func TestCountersNeverFallAndLoseNothing(t *testing.T) {
	names := rapid.SampledFrom([]string{"a", "b", "c", "d"})
	if err := flag.Set("rapid.seed", "1"); err != nil {
		t.Fatal(err)
	}
	rapid.Check(t, func(t *rapid.T) {
		m := newMachine(Options{Max: 3})
		m.after(0)
		var work uint64
		last := map[string][3]uint64{}
		for range 40 {
			m.start(names.Draw(t, "name"), nil)
			for _, p := range slices.Clone(m.sample.Watched) {
				switch action := rapid.IntRange(0, 4).Draw(t, "action"); {
				case action == 0 && p.ID < m.pid:
					m.exit(p)
				case action == 1:
					p.Program = names.Draw(t, "new name")
					p.Revision++
				default:
					run(p, time.Duration(action))
					collect(p, uint64(action))
					p.MinorFaults += uint64(action)
					work += uint64(action)
				}
			}
			m.after(time.Second)
			var sums [3]uint64
			for g := range m.Groups() {
				now := [3]uint64{uint64(g.User), g.MinorFaults, g.Go.GCCycles.N}
				for i, n := range now {
					if sums[i] += n; n < last[g.Name][i] {
						t.Fatalf("%s fell from %v to %v", g.Name, last[g.Name], now)
					}
				}
				last[g.Name] = now
			}
			if sums != [3]uint64{work, work, work} {
				t.Fatalf("the groups hold %v, want %d of each", sums, work)
			}
		}
	})
}

func TestWhatCameBeforeTheFirstSampleIsLeftOut(t *testing.T) {
	m := newMachine(Options{Max: 9})
	old := m.start("api", nil)
	old.MinorFaults, old.IO.StorageRead = 1000, 1000
	m.after(0)
	collect(old, 1000) // a runtime is found a sample later
	m.after(time.Second)
	collect(old, 2)
	old.MinorFaults, old.IO.StorageRead = 1003, 1004
	m.after(time.Second)
	if g := m.groups["api"]; g.Go.GCCycles.N != 2 || g.MinorFaults != 3 || g.StorageRead != 4 || g.Started != 0 {
		t.Errorf("%+v", g)
	}
}

func TestAChildIsNotCountedAgainInItsParent(t *testing.T) {
	m := newMachine(Options{Max: 9})
	parent := m.start("make", nil)
	m.after(0)
	child := m.start("cc", parent)
	run(child, 3*time.Second)
	child.IO.StorageWritten = 100
	m.after(time.Second)
	m.exit(child)
	parent.ChildrenCPU, parent.IO.StorageWritten, m.sample.Unseen = 4*time.Second, 130, time.Second
	m.after(time.Second)
	if cc, mk := m.groups["cc"], m.groups["make"]; cc.User != 3*time.Second || cc.StorageWritten != 100 || mk.Children != time.Second || mk.StorageWritten != 30 {
		t.Errorf("%+v\n%+v", cc, mk)
	}
}

func TestAnEmptyGroupGivesWayOnlyAfterAWhile(t *testing.T) {
	m := newMachine(Options{Max: 2})
	first := m.start("first", nil)
	m.start("steady", nil)
	m.after(0)
	m.exit(first)
	m.start("late", nil)
	m.after(time.Minute)
	if m.groups["first"] == nil || m.groups["late"] != nil || m.Crowded() != 1 {
		t.Errorf("after a minute: %v", m.groups)
	}
	m.after(keepEmpty)
	if m.groups["first"] != nil || m.groups["late"] == nil || m.groups["steady"] == nil || m.Crowded() != 0 {
		t.Errorf("later: %v", m.groups)
	}
}

func TestNames(t *testing.T) {
	p := &survey.Process{Program: "w\n\xff", User: "ada", Cgroup: "/" + strings.Repeat("é", 200)}
	p.ID, p.Args = 7, []string{"worker", "--queue=mail", "--password=hunter2"}
	for _, c := range []struct {
		by         Key
		rule, want string
	}{
		{ByName, "", `w\n\xff`},
		{ByUser, "", "ada"},
		{ByPID, "", `w\n\xff:7`},
		{ByCgroup, "", "/" + strings.Repeat("é", 127)},
		{ByNothing, "x=nomatch", Other},
		{ByName, `q-$1=--queue=(\w+)`, "q-mail"},
		{ByName, `$1=(--password.*)`, "--password=***"},
		{ByName, `$1=worker(z*)`, Other},
	} {
		opt := Options{By: c.by}
		if rule, err := ParseRule(c.rule); err == nil {
			opt.Rules = []Rule{rule}
		}
		if got := opt.nameOf(p); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
	for _, bad := range []string{"api", "=x", "api=", "api=(", "$2=(a)", "$1x=(a)"} {
		if _, err := ParseRule(bad); err == nil {
			t.Errorf("%q was accepted", bad)
		}
	}
}

func TestLatencyFallsInTheBucketOfItsUpperBound(t *testing.T) {
	got := coarsen(goruntime.Histogram{Bounds: []time.Duration{0, 1 << 13, 1 << 14, 1 << 30, math.MaxInt64}, Counts: []uint64{1, 2, 3, 4}})
	if want := [...]uint64{1, 2, 0, 0, 0, 3, 4}; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}
