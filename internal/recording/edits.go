package recording

// edits codes a list of tasks, in order of id, as what turns the base's list
// into it: again and again, a count of tasks to keep and then one edit.
type edits[T any] struct {
	skips, ids field
	id         func(*T) *int32
	same       func(a, b *T) bool
	code       func(c *sampleCoder, task, like *T, isNew bool)
}

const (
	editEnd    = iota // keep the rest
	editChange        // the next task of the base
	editDrop          // the next task of the base
	editAdd           // a task that is coded by the one before it

	editBits = 2
)

// write codes tasks. One that is added at the start is coded by first.
func (e *edits[T]) write(c *sampleCoder, tasks, base []T, first *T) {
	var kept uint64
	edit := func(kind uint64) {
		c.putNumber(e.skips, kept)
		c.put(kind, editBits)
		kept = 0
	}
	previous := first
	for i := range tasks {
		task := &tasks[i]
		id := e.id(task)
		for ; len(base) > 0 && *e.id(&base[0]) < *id; base = base[1:] {
			edit(editDrop)
		}
		switch {
		case len(base) == 0 || *e.id(&base[0]) != *id:
			edit(editAdd)
			near(c.coder, e.ids, id, *e.id(previous)+1)
			e.code(c, task, previous, true)
		case e.same(task, &base[0]):
			kept, base = kept+1, base[1:]
		default:
			edit(editChange)
			e.code(c, task, &base[0], false)
			base = base[1:]
		}
		previous = task
	}
	for range base {
		edit(editDrop)
	}
	kept = 0
	edit(editEnd)
}

// read appends the tasks to out.
func (e *edits[T]) read(c *sampleCoder, out, base []T, first *T) []T {
	var blank T
	for start := len(out); ; {
		kept, kind := c.takeNumber(e.skips), c.take(editBits)
		if kind == editEnd && !c.bad {
			return append(out, base...)
		}
		if c.tasks++; c.bad || c.tasks > maxTasks || kept > uint64(len(base)) || kept == uint64(len(base)) && kind != editAdd {
			c.bad = true
			return out
		}
		out, base = append(out, base[:kept]...), base[kept:]
		switch kind {
		case editDrop:
			base = base[1:]
		case editChange:
			out = append(out, blank)
			task := &out[len(out)-1]
			*e.id(task) = *e.id(&base[0])
			e.code(c, task, &base[0], false)
			base = base[1:]
		case editAdd:
			out = append(out, blank)
			task, previous := &out[len(out)-1], first
			if len(out)-1 > start {
				previous = &out[len(out)-2]
			}
			near(c.coder, e.ids, e.id(task), *e.id(previous)+1)
			e.code(c, task, previous, true)
		}
	}
}
