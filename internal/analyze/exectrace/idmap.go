package exectrace

import (
	"maps"
	"slices"
)

// An IDMap is a map by the id of a goroutine, thread or P, for lookups at every event. Those
// come in runs of a few nearby ids, so most are answered without hashing. The zero value is empty.
type IDMap[T any] struct {
	all    map[int64]*T
	recent [1 << 10]struct {
		id    int64
		value *T
	}
}

func (m *IDMap[T]) slot(id int64) uint64 { return uint64(id) % uint64(len(m.recent)) }

// Get returns the value with that id, or nil.
func (m *IDMap[T]) Get(id int64) *T {
	r := &m.recent[m.slot(id)]
	if r.id != id {
		r.id, r.value = id, m.all[id]
	}
	return r.value
}

// Set gives an id a value. Nil removes it.
func (m *IDMap[T]) Set(id int64, value *T) {
	r := &m.recent[m.slot(id)]
	switch r.id, r.value = id, value; {
	case value == nil:
		delete(m.all, id)
	case m.all == nil:
		m.all = map[int64]*T{id: value}
	default:
		m.all[id] = value
	}
}

// Len returns the number of ids.
func (m *IDMap[T]) Len() int { return len(m.all) }

// IDs returns them in order.
func (m *IDMap[T]) IDs() []int64 { return slices.Sorted(maps.Keys(m.all)) }
