package exectrace

import (
	"errors"
	"flag"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func seeded(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
}

func TestPackingLosesNothing(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		number := func(label string) int64 { return rapid.Int64Min(None).Draw(t, label) }
		in := Event{
			Time: time.Duration(number("time")), From: NotExist, To: State(rapid.IntRange(0, int(Syscall)).Draw(t, "to")),
			Reason: StringID(number("reason")), Stack: StackID(number("stack")), Start: StackID(number("start")),
			Goroutine: number("goroutine"), Actor: number("actor"), Proc: number("proc"),
			Thread: number("thread"), Waker: StackID(number("waker")), Task: uint64(number("task")), Text: rapid.String().Draw(t, "text"),
		}
		out := Event{Time: time.Duration(number("previous"))}
		packed := in.pack(nil, out.Time)
		if rest := out.unpack(packed); out != in || len(rest) > 0 || len(packed) > maxPackedEvent+len(in.Text) {
			t.Fatalf("%+v came back as %+v", in, out)
		}
	})
}

func TestIDMapIsAMap(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		var m IDMap[int]
		want := map[int64]*int{}
		for i := range 50 {
			id := rapid.SampledFrom([]int64{None, 0, 1, 1023, 1024, 1025, 1 << 40}).Draw(t, "id") // some share a slot
			if m.Get(id) != want[id] || m.Len() != len(want) {
				t.Fatalf("%d: got %v of %d, want %v", id, m.Get(id), m.Len(), want)
			}
			if delete(want, id); rapid.Bool().Draw(t, "set") {
				want[id] = &i
			}
			m.Set(id, want[id])
		}
	})
}
