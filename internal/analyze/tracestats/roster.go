package tracestats

import (
	"cmp"
	"slices"
	"time"
)

// Orders are the measures by which a group's goroutines can be listed.
var Orders = [...]string{"total", "execution", "sched", "syscall", "blocked"}

const (
	// Leaders is how many goroutines of a group are kept for each of the Orders.
	Leaders = 200
	// allLeaders is shared between the groups of a program that has very many, down to fewestLeaders each.
	allLeaders, fewestLeaders = 20_000, 3
)

func rosterShare(groups int) int { return min(Leaders, max(allLeaders/groups, fewestLeaders)) }

// A member is a goroutine that has ended, or reached the end of the trace.
type member struct {
	id           int64
	first, last  time.Duration
	born, exited bool
	times        times
}

func (m *member) measures() [len(Orders)]time.Duration {
	total, syscall := m.last-m.first, m.times.of(inSyscall)+m.times.of(syscallBlocked)
	running, queued := m.times.of(execution), m.times.of(schedWait)
	return [...]time.Duration{total, running, queued, syscall, total - running - queued - syscall - m.times.of(unknown)}
}

// A roster keeps all of a small group, and of a large one those that lead in any of the Orders.
type roster struct {
	kept   []member
	pruned bool
	bar    [len(Orders)]time.Duration // that a newcomer must beat in some order
}

func (r *roster) offer(m *member, leaders int) {
	if r.pruned && !beats(m.measures(), r.bar) {
		return
	}
	r.kept = append(r.kept, *m)
	r.kept[len(r.kept)-1].times = slices.Clone(m.times)
	if len(r.kept) > 2*len(Orders)*leaders {
		r.prune(leaders)
	}
}

func beats(measures, bar [len(Orders)]time.Duration) bool {
	for i := range bar {
		if measures[i] > bar[i] {
			return true
		}
	}
	return false
}

func (r *roster) prune(leaders int) {
	keep := map[int64]bool{}
	for order := range Orders {
		sortMembers(r.kept, order)
		r.bar[order] = r.kept[leaders-1].measures()[order]
		for _, m := range r.kept[:leaders] {
			keep[m.id] = true
		}
	}
	r.kept, r.pruned = slices.DeleteFunc(r.kept, func(m member) bool { return !keep[m.id] }), true
}

func sortMembers(members []member, order int) {
	slices.SortFunc(members, func(a, b member) int {
		return cmp.Or(cmp.Compare(b.measures()[order], a.measures()[order]), cmp.Compare(a.id, b.id))
	})
}
