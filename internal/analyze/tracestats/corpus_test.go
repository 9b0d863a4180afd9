package tracestats

import (
	"bytes"
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/analyze/exectrace"
	"github.com/gowhy/gowhy/internal/testenv"
)

func read(data []byte, o Options) (*Stats, error) {
	t, err := exectrace.Open(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return nil, err
	}
	return Read(context.Background(), t, o, nil)
}

func mustRead(t testing.TB, data []byte, o Options) *Stats {
	t.Helper()
	st, err := read(data, o)
	if err != nil {
		t.Fatal(err)
	}
	return st
}

func contents(t testing.TB, file string) []byte {
	t.Helper()
	data, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// exported returns the total of a profile after it has been written and parsed again.
func exported(t *testing.T, st *Stats, kind, group string) (total time.Duration) {
	t.Helper()
	p, err := st.Profile(kind, group)
	var file bytes.Buffer
	if err == nil {
		err = p.Write(&file)
	}
	if err == nil {
		p, err = profile.Parse(&file)
	}
	if err != nil {
		t.Fatal(kind, err)
	}
	for _, s := range p.Sample {
		total += time.Duration(s.Value[1])
	}
	return total
}

// The references are go tool trace's totals.
func TestCorpusTotals(t *testing.T) {
	sources := contents(t, testenv.Corpus(t, "SOURCES.md")[0])
	for _, file := range testenv.Corpus(t, "trace/*") {
		name := filepath.Base(file)
		st, err := read(contents(t, file), Options{})
		want := regexp.MustCompile(regexp.QuoteMeta("trace/"+name) + `.*sched (\d+), net (\d+), sync (\d+), syscall (\d+)`).FindSubmatch(sources)
		if (want == nil) != (err != nil) {
			t.Errorf("%s: reference %q, error %v", name, want, err)
		}
		if want == nil || err != nil {
			continue
		}
		for i, kind := range []string{Sched, Net, Sync, Syscall} {
			reference, _ := strconv.ParseFloat(string(want[i+1]), 64)
			if got := exported(t, st, kind, ""); math.Abs(float64(got)-reference) > reference/1000 {
				t.Errorf("%s: %s is %d ns, want %.0f", name, kind, got, reference)
			}
		}
		var lives, busy time.Duration
		for _, g := range st.Groups {
			lives += g.Total
			if wall := exported(t, st, Wall, g.Name); wall != g.Total {
				t.Errorf("%s: the wall profile of %s has %v of its %v", name, g.Name, wall, g.Total)
			}
		}
		for _, d := range st.Busy {
			busy += d
		}
		if mean := lives.Seconds() / st.Duration.Seconds(); busy != st.Duration || math.Abs(mean-st.Mean) > 1e-6 || st.Mean > float64(st.Peak) {
			t.Errorf("%s: Ps are accounted for %v of %v; %.3f goroutines by their times, and %+v", name, busy, st.Duration, mean, st.Population)
		}
	}
}

func BenchmarkRead(b *testing.B) {
	data := contents(b, testenv.Corpus(b, "trace/go1.26-gentrace.trace")[0])
	b.SetBytes(int64(len(data)))
	for b.Loop() {
		mustRead(b, data, Options{})
	}
}
