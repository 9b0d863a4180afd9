package exectrace

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"runtime/trace"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/testenv"
)

func open(data []byte) (*Trace, error) {
	return Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

func analyze(ctx context.Context, data []byte) (*Summary, Result, error) {
	t, err := open(data)
	if err != nil {
		return nil, Result{}, err
	}
	var a Analyzer
	result, err := a.Add(ctx, t)
	return a.Summary(), result, err
}

const (
	workers = 7
	timers  = 20
)

func parkedAllAlong(quit chan struct{}) { <-quit }
func takeJob(jobs chan int)             { <-jobs }
func forgottenTimer()                   {}

// recorded is a trace of this process, over several generations, in which known things happen.
var recorded = sync.OnceValue(func() []byte {
	quit := make(chan struct{})
	defer close(quit)
	go parkedAllAlong(quit)
	time.Sleep(10 * time.Millisecond)
	// The region begins before the tracing that is kept, and ends inside it.
	_ = trace.Start(io.Discard)
	region := trace.StartRegion(context.Background(), "began earlier")
	trace.Stop()

	var b bytes.Buffer
	if err := trace.Start(&b); err != nil {
		panic(err)
	}
	region.End()
	jobs := make(chan int)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() { takeJob(jobs) })
	}
	for range timers {
		time.AfterFunc(time.Millisecond, forgottenTimer)
	}
	trace.WithRegion(context.Background(), "whole", func() { time.Sleep(2500 * time.Millisecond) }) // a generation lasts a second
	close(jobs)
	wg.Wait()
	trace.Stop()
	return b.Bytes()
})

func TestAccountsForWhatHappened(t *testing.T) {
	s, result, err := analyze(t.Context(), recorded())
	if err != nil || result.Cause != nil || result.Dropped != 0 || result.Generations < 2 {
		t.Fatal(result, err)
	}
	var busy time.Duration
	for _, d := range s.Busy {
		busy += d
	}
	if busy != s.Duration || s.Procs == 0 {
		t.Errorf("Ps are accounted for %v of %v, GOMAXPROCS %d", busy, s.Duration, s.Procs)
	}
	group := func(name string) (sum Group) {
		for _, g := range s.Groups {
			if strings.Contains(g.Start.Function, name) {
				sum.Count, sum.Started, sum.Fruitless = sum.Count+g.Count, sum.Started+g.Started, sum.Fruitless+g.Fruitless
				sum.ByTimer, sum.Creator = g.ByTimer, g.Creator
			}
		}
		return sum
	}
	if g := group("forgottenTimer"); !g.ByTimer || g.Fruitless != timers {
		t.Errorf("timers: %+v", g)
	}
	if g := group("parkedAllAlong"); g.Count != 1 || g.Started != 0 || g.Creator != nil {
		t.Errorf("the old goroutine: %+v", g)
	}
	if r := s.Regions; len(r) != 2 || r[0].Name != "whole" || r[0].Whole.Total < 2*time.Second || r[0].Partial != 0 || r[1].Partial != 1 || r[1].Whole.Count != 0 {
		t.Errorf("regions: %+v", r)
	}
	seen := 0
	for _, b := range s.Blocks {
		switch {
		case b.Stack.Under("github.com/gowhy/gowhy/internal/analyze/exectrace.takeJob"):
			// Each wait spans generations, and must count once and whole.
			if seen++; b.Wait != stacks.ChanReceive || b.Goroutines != workers || b.Woken.Count != workers || b.Woken.Mean() < time.Second ||
				b.Group.Start.Is("sync.") || b.Group.Started != workers || b.Group.Creator == nil {
				t.Errorf("workers: %+v in %+v", b, b.Group)
			}
		case b.Stack.Under("github.com/gowhy/gowhy/internal/analyze/exectrace.parkedAllAlong"):
			if seen++; b.Open != 1 || b.Time() != s.Duration {
				t.Errorf("parked for %v of %v: %+v", b.Time(), s.Duration, b)
			}
		}
	}
	if seen != 2 {
		t.Errorf("found %d of the 2 blocking stacks", seen)
	}
}

func TestBrokenTailKeepsCompleteGenerations(t *testing.T) {
	whole, _ := open(recorded())
	second := whole.Generations[1]
	cut := second.Offset + second.Size/2
	s, result, err := analyze(t.Context(), recorded()[:cut])
	if err != nil || s == nil || result.Generations != 1 || result.Dropped != cut-second.Offset || !errors.Is(result.Cause, errCut) {
		t.Errorf("%+v, %v", result, err)
	}
}

func TestRefusals(t *testing.T) {
	for data, want := range map[string]string{
		"go 1.26 trace\x00\x00\x00":                        "no events",
		"go 1.26 trace\x00\x00\x00this is junk":            "not trace data",
		"go 1.22 trace\x00\x00\x00\x01\x01\x01\x01\x03abc": "cut or damaged",
		"go 1.21 trace\x00\x00\x00this is junk":            "cut or damaged",
		"go 1.99 trace\x00\x00\x00events":                  "Go 1.99 trace, and this gowhy reads Go 1.11 to 1.26",
		"go 1.7 trace\x00\x00\x00\x00events":               "unsupported trace version go 1.7",
		string(recorded()[:40]):                            "cut short",
		"hello":                                            "not a Go execution trace",
	} {
		if _, _, err := analyze(t.Context(), []byte(data)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", data, err, want)
		}
	}
}

func TestInterruptStopsAtOnce(t *testing.T) {
	trace, _ := open(recorded())
	ctx, interrupt := context.WithCancel(t.Context())
	a := Analyzer{Progress: func(int64) { interrupt() }}
	if result, err := a.Add(ctx, trace); err != nil || result.Generations != 1 || !errors.Is(result.Cause, errInterrupted) || a.Summary() == nil {
		t.Errorf("%+v, %v", result, err)
	}
}

func seeded(t *testing.T) {
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.nofailfile", "true")); err != nil {
		t.Fatal(err)
	}
}

func TestDamageIsSurvived(t *testing.T) {
	seeded(t)
	rapid.Check(t, func(t *rapid.T) {
		data := bytes.Clone(recorded())
		// Positions are drawn as shares, since no two recordings are of one size.
		at := func(label string) int { return int(rapid.Float64Range(0, 1).Draw(t, label) * float64(len(data)-1)) }
		for range rapid.IntRange(0, 8).Draw(t, "hits") {
			data[at("place")] = rapid.Byte().Draw(t, "byte")
		}
		if rapid.Bool().Draw(t, "cut") {
			data = data[:at("length")]
		}
		s, result, err := analyze(context.Background(), data)
		if err == nil && (s == nil || result.Dropped < 0 || (result.Dropped > 0) != (result.Cause != nil)) {
			t.Fatalf("summary %v, result %+v", s != nil, result)
		}
	})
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

func TestQuantiles(t *testing.T) {
	var few, many Durations
	for i := range 1000 {
		many.add(time.Duration(i+1) * time.Microsecond)
	}
	few.add(time.Second)
	many.Merge(&few)
	if p50 := many.Quantile(0.5); p50 < 470*time.Microsecond || p50 > 535*time.Microsecond || many.Quantile(1) != time.Second || many.Count != 1001 {
		t.Errorf("p50 %v, max %v of %d", p50, many.Quantile(1), many.Count)
	}
}

// The references are go tool trace's totals.
func TestCorpusTotals(t *testing.T) {
	sources, _ := os.ReadFile(testenv.Corpus(t, "SOURCES.md")[0])
	for _, file := range testenv.Corpus(t, "trace/*") {
		data, _ := os.ReadFile(file)
		s, _, err := analyze(t.Context(), data)
		want := regexp.MustCompile(regexp.QuoteMeta("trace/"+filepath.Base(file)) + `.*net (\d+), sync (\d+), syscall (\d+)`).FindSubmatch(sources)
		if (want == nil) != (err != nil) {
			t.Errorf("%s: reference %q, error %v", file, want, err)
		}
		if want == nil || err != nil {
			continue
		}
		var got [3]time.Duration
		for _, b := range s.Blocks {
			if b.Reason == "network" {
				got[0] += b.Woken.Total
			} else if regexp.MustCompile("chan|sync|select").MatchString(b.Reason) {
				got[1] += b.Woken.Total
			}
		}
		for _, site := range s.Syscalls {
			got[2] += site.Calls.Total
		}
		for i, kind := range []string{"net", "sync", "syscall"} {
			reference, _ := strconv.ParseFloat(string(want[i+1]), 64)
			if math.Abs(float64(got[i])-reference) > reference/1000+10 {
				t.Errorf("%s: %s is %d ns, want %.0f", filepath.Base(file), kind, got[i], reference)
			}
		}
	}
}

func BenchmarkAnalyze(b *testing.B) {
	data, _ := os.ReadFile(testenv.Corpus(b, "trace/go1.26-gentrace.trace")[0])
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		if _, _, err := analyze(b.Context(), data); err != nil {
			b.Fatal(err)
		}
	}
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
