package exectrace

import (
	"encoding/binary"
	"fmt"
	"sync"

	"golang.org/x/exp/trace"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/capture"
)

// StackID and StringID index a Table. Zero is the empty stack or string.
type (
	StackID  uint32
	StringID uint32
)

// A Table gives each distinct stack and string one number across generations and traces.
// The numbers depend on which generation is decoded first, so nothing may be ordered by them.
// It is safe for concurrent use, and the zero value is ready.
type Table struct {
	mu        sync.Mutex
	stacks    []stacks.Stack
	strings   []string
	frames    []*stacks.Frame
	stackIDs  map[string]StackID
	stringIDs map[string]StringID
	frameIDs  map[stacks.Frame]uint64
	names     [len(overflowNames)]int
	depths    int // of all stacks together
}

// Stack returns the stack with that number.
func (t *Table) Stack(id StackID) stacks.Stack {
	if id == 0 {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.stacks[id-1]
}

// Stacks returns the highest StackID so far.
func (t *Table) Stacks() StackID {
	t.mu.Lock()
	defer t.mu.Unlock()
	return StackID(len(t.stacks))
}

// String returns the string with that number.
func (t *Table) String(id StringID) string {
	if id == 0 {
		return ""
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.strings[id-1]
}

// A nameKind is a set of names that the program chooses.
type nameKind int

const (
	regionNames nameKind = iota
	taskNames
	logNames
)

// maxNames, of each kind, keeps a program that puts an id in every name from filling the table.
const maxNames = 10_000

var overflowNames = [...]string{"(other regions)", "(other tasks)", "(other categories)"}

// admit reports whether the name is in the table, or may be added.
func (t *Table) admit(kind nameKind, name string) bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if name == "" || t.stringIDs[name] != 0 {
		return true
	}
	t.names[kind]++
	return t.names[kind] <= maxNames
}

func (t *Table) addString(s string) StringID {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stringIDs == nil {
		t.stringIDs = map[string]StringID{"": 0}
	}
	id, ok := t.stringIDs[s]
	if !ok {
		t.strings = append(t.strings, s)
		id = StringID(len(t.strings))
		t.stringIDs[s] = id
	}
	return id
}

// Recursion makes stacks without end. Once the table's stacks have maxDepths frames between
// them, about 100 MB, a new stack keeps only its innermost frames and its outermost one.
const (
	maxDepths  = 8 << 20
	keptFrames = 4
)

func (t *Table) addStack(s trace.Stack) (StackID, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.stackIDs == nil {
		t.stackIDs, t.frameIDs = map[string]StackID{"": 0}, map[stacks.Frame]uint64{}
	}
	var (
		key   []byte
		stack stacks.Stack
	)
	push := func(frame stacks.Frame) {
		n, ok := t.frameIDs[frame]
		if !ok {
			n = uint64(len(t.frames))
			t.frames, t.frameIDs[frame] = append(t.frames, new(frame)), n
		}
		key, stack = binary.AppendUvarint(key, n), append(stack, t.frames[n])
	}
	for f := range s.Frames() {
		if len(stack) == capture.MaxStackDepth {
			return 0, fmt.Errorf("a stack is %w of %d frames", capture.ErrTooLarge, capture.MaxStackDepth)
		}
		push(stacks.Frame{Function: f.Func, File: f.File, Line: int(f.Line)})
	}
	id, ok := t.stackIDs[string(key)]
	if !ok && t.depths > maxDepths && len(stack) > keptFrames+2 {
		whole := stack
		key, stack = nil, nil
		for _, f := range whole[:keptFrames] {
			push(*f)
		}
		push(stacks.Frame{Function: "(frames left out)"})
		push(*whole[len(whole)-1])
		id, ok = t.stackIDs[string(key)]
	}
	if !ok {
		t.depths += len(stack)
		t.stacks = append(t.stacks, stack)
		id = StackID(len(t.stacks))
		t.stackIDs[string(key)] = id
	}
	return id, nil
}
