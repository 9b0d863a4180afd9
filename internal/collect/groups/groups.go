// Package groups keeps the accounts of groups of processes, for gowhy exporter.
//
// A counter is the sum of the steps that the group's processes took while they were in it, since the first sample.
// So it does not fall when a process exits or moves to another group. Nor does it begin with what was used before
// the first sample, which Prometheus would take for a burst each time that the exporter is restarted.
package groups

import (
	"iter"
	"maps"
	"time"

	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/pidinfo"
)

// Fields is what a Ledger needs a survey to read.
const Fields = pidinfo.FieldRunQueueWait | pidinfo.FieldIO

// keepEmpty is how long a group without processes is safe from giving up its place. It is long enough for its last
// counts to be scraped, and it bounds how many names Prometheus meets in an hour.
const keepEmpty = 10 * time.Minute

// Options say how processes are grouped.
type Options struct {
	Rules []Rule // the first that matches wins
	By    Key    // for the rest
	Max   int    // groups at one time, besides Other
}

// A Group is the processes of one name, and what they and those before them have used.
type Group struct {
	Name      string
	Created   time.Time
	Processes []*survey.Process

	// Known has pidinfo.FieldRunQueueWait and FieldIO once a process of the group had them.
	Known pidinfo.Fields

	User, System time.Duration
	// Children is the CPU time that no sample saw, of the children that the group's processes waited for.
	Children                    time.Duration
	RunQueueWait                time.Duration
	MinorFaults, MajorFaults    uint64
	StorageRead, StorageWritten uint64
	Started                     uint64 // processes that a sample saw

	Go GoCounters

	lastUsed time.Time
}

// A Ledger adds up samples. It is not safe for concurrent use.
type Ledger struct {
	opt     Options
	groups  map[string]*Group
	members map[*survey.Process]*member
	n       uint64 // number of the current sample, from 1
	full    bool   // no place can be freed in this sample
	crowded int
	reapers []reaper
}

// A member is a watched process as it was last counted.
type member struct {
	group    *Group // nil if the process is not chosen
	name     string // of the group where it belongs
	revision int    // of the process when it got that name
	counted  bool   // among some group's Started

	minorFaults, majorFaults uint64
	inherited                inherited
	runtime                  runtimeAccount
}

// NewLedger returns an empty Ledger.
func NewLedger(opt Options) *Ledger {
	return &Ledger{opt: opt, groups: map[string]*Group{}, members: map[*survey.Process]*member{}}
}

// Groups yields the groups in no order. They are valid until the next Add.
func (l *Ledger) Groups() iter.Seq[*Group] { return maps.Values(l.groups) }

// Crowded returns how many processes are in Other because there is no room for their own group.
func (l *Ledger) Crowded() int { return l.crowded }

// Add takes in a survey's next sample. None may be left out.
func (l *Ledger) Add(s *survey.Sample) {
	l.n++
	l.full, l.crowded, l.reapers = false, 0, l.reapers[:0]
	for _, g := range l.groups {
		clear(g.Processes)
		g.Processes = g.Processes[:0]
	}
	for _, p := range s.Gone {
		l.bequeath(p, len(l.members))
		delete(l.members, p)
	}
	for _, p := range s.Watched {
		m := l.members[p]
		first := m == nil
		if first {
			m = new(member)
			l.members[p] = m
		}
		l.place(p, m, s.Time)
		// The steps of a process that is not chosen, and all that an old one did before it was seen, count for no one.
		g := m.group
		if g == nil || first && !p.Born {
			g = &Group{}
		}
		l.count(p, m, g)
	}
	l.shareUnseen(s.Unseen)
}

func (l *Ledger) place(p *survey.Process, m *member, now time.Time) {
	if m.group = nil; !p.Chosen {
		return
	}
	if m.name == "" || m.revision != p.Revision {
		m.name, m.revision = l.opt.nameOf(p), p.Revision
	}
	name := m.name
	if l.groups[name] == nil && name != Other && !l.makeRoom(now) {
		name = Other
		l.crowded++
	}
	g := l.groups[name]
	if g == nil {
		g = &Group{Name: name, Created: now}
		l.groups[name] = g
	}
	m.group, g.Processes, g.lastUsed = g, append(g.Processes, p), now
	g.Known |= p.Known & Fields
	if p.Born && !m.counted {
		m.counted = true
		g.Started++
	}
}

// makeRoom reports whether there is a place for one more group, if need be that of the one that has been empty longest.
func (l *Ledger) makeRoom(now time.Time) bool {
	named := len(l.groups)
	if l.groups[Other] != nil {
		named--
	}
	if named < l.opt.Max || l.full {
		return !l.full
	}
	var oldest *Group
	for _, g := range l.groups {
		if g.Name != Other && now.Sub(g.lastUsed) >= keepEmpty && !l.inUse(g) && (oldest == nil || g.lastUsed.Before(oldest.lastUsed)) {
			oldest = g
		}
	}
	if l.full = oldest == nil; !l.full {
		delete(l.groups, oldest.Name)
	}
	return !l.full
}

// inUse finds the processes that this sample has yet to place. After a long gap between samples, every group looks old.
func (l *Ledger) inUse(g *Group) bool {
	for _, m := range l.members {
		if m.group == g {
			return true
		}
	}
	return false
}

func (l *Ledger) count(p *survey.Process, m *member, g *Group) {
	g.User += p.Recent.User
	g.System += p.Recent.System
	g.RunQueueWait += p.Recent.RunQueueWait
	g.MinorFaults += step(&m.minorFaults, p.MinorFaults)
	g.MajorFaults += step(&m.majorFaults, p.MajorFaults)
	l.countInherited(p, m, g)
	m.runtime.count(p, &g.Go)
}

// step raises a counter's last reading to now, and returns by how much.
func step(last *uint64, now uint64) uint64 {
	rise := now - min(now, *last)
	*last += rise
	return rise
}
