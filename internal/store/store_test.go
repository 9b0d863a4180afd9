package store

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/recording/madeup"
	"github.com/gowhy/gowhy/internal/testenv"
)

var machine = madeup.Options{Processes: 8, Threads: 2, Busy: 0.5}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newStore(t *testing.T, opt Options) (s *Store, dir string) {
	t.Helper()
	dir = t.TempDir()
	s, err := Open(dir, opt)
	check(t, err)
	t.Cleanup(func() { s.Close() })
	return s, dir
}

func record(t *testing.T, samples int) []byte {
	t.Helper()
	var data bytes.Buffer
	check(t, madeup.New(machine).Record(&data, samples))
	return data.Bytes()
}

func runOf(t *testing.T, data []byte) *Run {
	t.Helper()
	name := filepath.Join(t.TempDir(), "run")
	check(t, os.WriteFile(name, data, 0o600))
	return openOnly(t, name)
}

func openOnly(t *testing.T, name string) *Run {
	t.Helper()
	s, err := OpenFile(name)
	check(t, err)
	r, err := s.Only()
	check(t, err)
	t.Cleanup(func() { r.Close(); s.Close() })
	return r
}

func atSecond(n int) time.Time { return madeup.Began.Add(time.Duration(n) * time.Second) }

func TestARepeatCompletesWhatAKillCutShort(t *testing.T) {
	s, dir := newStore(t, Options{})
	data, file := record(t, 70), filepath.Join(dir, "a", "b.topid")
	check(t, s.Append("a", "b", 0, data))
	for _, size := range []int{0, 5, len(data) / 2, len(data) - 1, len(data)} {
		check(t, os.Truncate(file, int64(size)))
		_, err := s.Runs()
		check(t, errors.Join(err, s.Append("a", "b", 0, data)))
		if stored, _ := os.ReadFile(file); !bytes.Equal(stored, data) {
			t.Errorf("cut at %d, it has %d bytes of %d", size, len(stored), len(data))
		}
	}
}

func TestLinksDoNotLeadOut(t *testing.T) {
	testenv.Linux(t)
	s, dir := newStore(t, Options{})
	outside, data := t.TempDir(), record(t, 1)
	check(t, os.WriteFile(filepath.Join(outside, "b.topid"), data, 0o600))
	check(t, os.Symlink(outside, filepath.Join(dir, "a")))
	if _, err := s.Run("a", "b"); !errors.Is(err, ErrNotFound) || s.Append("a", "c", 0, data) == nil {
		t.Errorf("reading gives %v, or writing worked", err)
	}
}

func TestRetention(t *testing.T) {
	data, now := record(t, 10), time.Now()
	for opt, want := range map[Options]string{
		{MaxAge: 36 * time.Hour}:           "new",
		{MaxBytes: 2 * int64(len(data))}:   "mid new",
		{MaxAge: 100 * 24 * time.Hour}:     "mid new old",
		{MaxBytes: int64(len(data)) + 100}: "new",
	} {
		s, dir := newStore(t, opt)
		for i, name := range []string{"new", "mid", "old"} {
			check(t, s.Append("a", name, 0, data))
			check(t, os.Chtimes(filepath.Join(dir, "a", name+extension), now, now.AddDate(0, 0, -2*i)))
		}
		foreign := []string{filepath.Join(dir, "a", "process-x.data"), filepath.Join(dir, "a", "x.gowhy")}
		for _, name := range foreign {
			check(t, errors.Join(os.WriteFile(name, data, 0o600), os.Chtimes(name, now, now.AddDate(-1, 0, 0))))
		}
		s.prune(now, func(_ RunInfo, err error) { check(t, err) })
		for _, name := range foreign {
			check(t, os.Remove(name))
		}
		runs, err := s.Runs()
		check(t, err)
		var kept []string
		for _, r := range runs {
			kept = append(kept, r.Name)
		}
		if slices.Sort(kept); strings.Join(kept, " ") != want {
			t.Errorf("%+v keeps %q, want %q", opt, kept, want)
		}
	}
}

// spiked returns a run in which the first process uses 900% in one sample.
func spiked(t *testing.T, samples, spikeAt int) []byte {
	t.Helper()
	var data bytes.Buffer
	m := madeup.New(machine)
	w := recording.NewWriter(&data, m.Header(), "")
	for i := 1; i <= samples; i++ {
		s := m.Next()
		if i == spikeAt {
			s.Processes[0].CPU = recording.RateOf(900)
		}
		check(t, w.Write(s))
	}
	return data.Bytes()
}

func TestDownsamplingKeepsPeaksAndSums(t *testing.T) {
	r := runOf(t, spiked(t, 20_000, 12_345))
	for _, q := range []Query{
		{}, {Points: 10}, {Points: 100, Filter: Filter{4, 1000, 15, 1000}}, {From: atSecond(12_000), To: atSecond(12_400)}, {Points: 100, Process: "1-0"},
	} {
		c, err := r.Chart(t.Context(), q)
		check(t, err)
		highest := slices.Index(c.TotalCPU.Peak, slices.Max(c.TotalCPU.Peak))
		if c.TotalCPU.Peak[highest] < 900 || !c.CPUPeakAt[highest].Time().Equal(atSecond(12_345)) || len(c.Times) > max(q.Points, defaultPoints) {
			t.Errorf("%+v: of %d points, the highest has %v%% at %v", q, len(c.Times), c.TotalCPU.Peak[highest], c.CPUPeakAt[highest].Time())
		}
		var drawn float64
		for _, series := range c.CPU {
			for i := range c.Times {
				drawn += float64(series.User[i]+series.System[i]) / 100 * float64(c.Times[i]-c.Starts[i]) / 1e3
			}
		}
		if math.Abs(drawn/c.Total.CPUSeconds-1) > 1e-3 || q.Process != "" && len(c.Memory) != 1 {
			t.Errorf("%+v: the stack holds %v s of %v, and memory has %d series", q, drawn, c.Total.CPUSeconds, len(c.Memory))
		}
	}
}

type countingReader struct {
	io.ReaderAt
	bytes int
}

func (c *countingReader) ReadAt(p []byte, at int64) (int, error) {
	c.bytes += len(p)
	return c.ReaderAt.ReadAt(p, at)
}

func TestALongRunIsChartedFromItsSummaries(t *testing.T) {
	data := record(t, 40_000)
	r, source := runOf(t, data), &countingReader{ReaderAt: bytes.NewReader(data)}
	var err error
	r.reader, err = recording.Open(source, int64(len(data)))
	check(t, err)
	c, err := r.Chart(t.Context(), Query{Points: 40})
	if check(t, err); c.Total.Samples != 40_000 || source.bytes > len(data)/3 {
		t.Errorf("for %d samples, it read %d bytes of %d", c.Total.Samples, source.bytes, len(data))
	}
}

func TestDamageIsAGapAndTheTreeStepsOverIt(t *testing.T) {
	data := record(t, 300)
	clear(data[len(data)/2 : len(data)/2+1000])
	r := runOf(t, data)
	c, err := r.Chart(t.Context(), Query{})
	if check(t, err); len(c.Gaps) != 1 || int64(len(c.Times))+c.Gaps[0].Samples != 300 {
		t.Fatalf("%d points, and the gaps %+v", len(c.Times), c.Gaps)
	}
	gap := c.Gaps[0]
	before, err := r.Tree(t.Context(), (gap.From + 1000).Time())
	check(t, err)
	after, err := r.Tree(t.Context(), gap.To.Time())
	check(t, err)
	if before.Time != gap.From || before.Next != after.Time || after.Time != gap.To+1000 || len(after.Processes) != machine.Processes {
		t.Errorf("around %+v, the trees are at %v and %v", gap, before.Time, after.Time)
	}
}

func TestGzipOpensAlsoWhenCutOff(t *testing.T) {
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	_, err := w.Write(record(t, 2000))
	check(t, errors.Join(err, w.Close()))
	whole, cut := runOf(t, zipped.Bytes()), runOf(t, zipped.Bytes()[:zipped.Len()/2])
	if whole.Samples != 2000 || !whole.Ended || cut.Samples < 500 || cut.Ended {
		t.Errorf("whole: %+v\ncut: %+v", whole.RunInfo, cut.RunInfo)
	}
}

func TestTheOriginalsFiguresAreKept(t *testing.T) {
	file := testenv.Corpus(t, "topid/topidata/nightly/process-*")[0]
	r := openOnly(t, file)
	tree, err := r.Tree(t.Context(), r.Start.Time())
	check(t, err)
	i := slices.IndexFunc(tree.Processes, func(p TreeProcess) bool { return p.Name == "sha256sum" })
	if p := tree.Processes[i]; r.Samples != 15 || math.Abs(p.User-98.455) > 1e-3 || math.Abs(p.System-0.994) > 1e-3 || p.Memory != 1720<<10 {
		t.Errorf("the first of %d samples has %+v", r.Samples, p)
	}
	data, err := os.ReadFile(file)
	check(t, err)
	if cut := runOf(t, data[:len(data)-100]); cut.Samples != 14 || !strings.Contains(cut.Problem, "after 14 samples") {
		t.Errorf("cut off, it is %+v", cut.RunInfo)
	}
}

func TestParseFilter(t *testing.T) {
	for text, want := range map[string]Filter{"": DefaultFilter, "1, 10,0.5,10": {1, 10, 0.5, 10}, "1,2,3": {}, "1,2,3,NaN": {}, "1,2,3,-1": {}} {
		if got, err := ParseFilter(text); got != want || (err != nil) != (want == Filter{}) {
			t.Errorf("%q gives %v, %v", text, got, err)
		}
	}
}
