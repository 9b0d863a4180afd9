package tui

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// busyKernel is the recent mean, in percent of a CPU, from which a kernel thread is listed unasked.
const busyKernel = 0.2

// A row is a line of the table: a process, or one of its threads.
type row struct {
	*task
	of *process

	// These are the task's own, or for a folded process the sums of its branch.
	cpu, wait reading
	rss       uint64

	indent     string
	context    bool // it does not match, and is shown as an ancestor of one that does
	foldedAway int
	children   []*row
	weight     float64 // what it is sorted by
	lately     float64
}

func (r *row) isThread() bool { return r.task != &r.of.task }
func (r *row) isGo() bool     { return r.of.runtime != nil && !r.isThread() }

func rowOf(t *task, of *process) row {
	return row{task: t, of: of, cpu: t.cpu, wait: t.wait, rss: of.rss, lately: t.lately}
}

func (v *view) matches(p *process, words []string) bool {
	if v.GoOnly && p.runtime == nil || p.kernel && !v.kernel && len(words) == 0 && p.lately < busyKernel {
		return false
	}
	return !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(p.searchable, word) })
}

// arrange makes the rows from the model, and keeps the cursor on its task.
func (v *view) arrange() {
	words := strings.Fields(strings.ToLower(v.Search))
	v.store, v.rows, v.matched = slices.Grow(v.store[:0], len(v.processes)), v.rows[:0], 0
	var roots []*row
	for _, p := range v.processes {
		v.store = append(v.store, rowOf(&p.task, p))
		r := &v.store[len(v.store)-1]
		if r.context = !v.matches(p, words); !r.context {
			v.matched++
		}
		roots = append(roots, r)
	}
	if v.Tree {
		roots = plant(roots)
	}
	// A fold must not hide what a search has found.
	v.list(v.prune(roots, len(words) == 0), "", true)
	v.follow()
}

// plant hangs each row under its parent's, and returns those that are left.
func plant(rows []*row) (roots []*row) {
	byProcess := make(map[*process]*row, len(rows))
	for _, r := range rows {
		byProcess[r.of] = r
	}
	above := make(map[*row]*row, len(rows))
	for _, r := range rows {
		parent := byProcess[r.of.parent]
		// Parents that were read at different times can form a ring.
		ancestor := parent
		for ancestor != nil && ancestor != r {
			ancestor = above[ancestor]
		}
		if parent == nil || ancestor == r {
			roots = append(roots, r)
		} else {
			above[r], parent.children = parent, append(parent.children, r)
		}
	}
	return roots
}

// prune drops the branches without a match, folds, and sorts. A branch weighs as much as all its processes,
// so that a busy one comes first even if its root is idle.
func (v *view) prune(rows []*row, fold bool) []*row {
	by := v.Sort.column()
	kept := rows[:0]
	for _, r := range rows {
		if r.children = v.prune(r.children, fold); r.context && len(r.children) == 0 {
			continue
		}
		r.weigh(by)
		for _, child := range r.children {
			r.lately += child.lately
			if child.weight > 0 {
				r.weight = max(r.weight, 0) + child.weight
			}
		}
		if fold && r.of.folded {
			r.absorb(r.children)
			r.children = nil
		}
		kept = append(kept, r)
	}
	v.sort(kept)
	return kept
}

func (r *row) weigh(by *column) {
	if r.weight = -1; by.order == nil {
		if figure := by.figure(r); figure.known {
			r.weight = figure.v
		}
	}
}

func (r *row) absorb(branches []*row) {
	for _, b := range branches {
		r.cpu.v, r.wait.v, r.rss = r.cpu.v+b.cpu.v, r.wait.v+b.wait.v, r.rss+b.rss
		r.foldedAway += 1 + b.foldedAway
		r.absorb(b.children)
	}
}

func (v *view) sort(rows []*row) {
	if len(rows) < 2 {
		return
	}
	by := v.Sort.column()
	slices.SortFunc(rows, func(a, b *row) (order int) {
		if by.order != nil {
			order = by.order(a, b)
		} else if unknown := a.weight < 0; unknown != (b.weight < 0) {
			return cmp.Compare(b.weight, a.weight) // the unknown come last either way
		} else {
			// Rows that show the same figure keep their places, and do not dance to digits that are not shown.
			order = cmp.Or(cmp.Compare(math.Round(10*b.weight), math.Round(10*a.weight)), cmp.Compare(math.Round(10*b.lately), math.Round(10*a.lately)))
		}
		if v.reversed {
			order = -order
		}
		return cmp.Or(order, a.id-b.id)
	})
}

func (v *view) list(rows []*row, stems string, roots bool) {
	for i, r := range rows {
		below := stems
		if !roots && i == len(rows)-1 {
			r.indent, below = stems+v.glyphs.lastBranch, stems+"  "
		} else if !roots {
			r.indent, below = stems+v.glyphs.branch, stems+v.glyphs.stem
		}
		v.rows = append(v.rows, r)
		if !r.isThread() {
			v.list(append(v.threadRows(r), r.children...), below, false)
		}
	}
}

func (v *view) threadRows(r *row) (rows []*row) {
	if v.Threads == r.of.flipped || r.context || len(r.of.threads) < 2 {
		return nil
	}
	by := v.Sort.column()
	store := make([]row, len(r.of.threads))
	for i, t := range r.of.threads {
		store[i] = rowOf(t, r.of)
		store[i].weigh(by)
		rows = append(rows, &store[i])
	}
	v.sort(rows)
	return rows
}

// follow finds the row of the task that the user chose, or else that of its process. Until
// there is one, the cursor is on the first match.
func (v *view) follow() {
	if v.chosen == nil {
		v.cursor = max(slices.IndexFunc(v.rows, func(r *row) bool { return !r.context }), 0)
		return
	}
	at := slices.IndexFunc(v.rows, func(r *row) bool { return r.task == v.chosen })
	if at < 0 {
		at = slices.IndexFunc(v.rows, func(r *row) bool { return r.of == v.chosenOf })
	}
	if at < 0 {
		if at = v.cursor; v.chosenOf.gone {
			v.notice = v.chosenOf.title() + " has exited."
		}
	}
	v.choose(at)
}

func (v *view) choose(at int) {
	v.cursor, v.chosen, v.chosenOf = max(min(at, len(v.rows)-1), 0), nil, nil
	if r := v.current(); r != nil {
		v.chosen, v.chosenOf = r.task, r.of
	}
}

// current returns the row under the cursor, or nil if there are no rows.
func (v *view) current() *row {
	if len(v.rows) == 0 {
		return nil
	}
	return v.rows[v.cursor]
}
