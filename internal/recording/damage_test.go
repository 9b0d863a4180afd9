package recording_test

import (
	"bytes"
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/recording/madeup"
)

// A harm is done to the bytes from one offset to another, and then the file may be cut.
type harm struct {
	kind          string
	from, to, cut int
}

func randomHarm(random *rand.Rand, size int) harm {
	h := harm{kind: []string{"none", "flip", "zero", "remove", "insert"}[random.IntN(5)], from: random.IntN(size), cut: size}
	longest := size / 2
	if h.kind == "none" || random.IntN(2) == 0 {
		h.cut, longest = 1+random.IntN(size), CopyDistance
	}
	h.to = min(h.from+1+random.IntN(1+longest>>random.IntN(14)), h.from+longest, size)
	switch h.kind {
	case "none":
		h.from, h.to = 0, 0
	case "insert":
		h.to = h.from
	}
	h.from, h.to = min(h.from, h.cut), min(h.to, h.cut)
	return h
}

func (h harm) apply(random *rand.Rand, data []byte) []byte {
	data = bytes.Clone(data[:h.cut])
	switch h.kind {
	case "flip":
		for i := h.from; i < h.to; i++ {
			data[i] ^= byte(1 + random.IntN(255))
		}
	case "zero":
		clear(data[h.from:h.to])
	case "remove":
		data = slices.Delete(data, h.from, h.to)
	case "insert":
		data = slices.Insert(data, h.from, bytes.Repeat([]byte{0xf5}, 1+random.IntN(300))...)
	}
	return data
}

func (h harm) hits(block [2]int) bool {
	return block[1] > h.cut || block[0] < h.to && h.from < block[1]
}

// TestDamageLosesOnlyTheSamplesThatItHits also holds that none comes back changed or twice.
func TestDamageLosesOnlyTheSamplesThatItHits(t *testing.T) {
	for _, c := range []struct {
		madeup.Options
		samples, trials int
	}{
		{small, 1100, 250}, // two levels of summaries
		{madeup.Options{Seed: 2, Processes: 120, Threads: 2, Busy: 0.1, Churn: 0.5}, 300, 100}, // bases larger than a disk block
		{madeup.Options{Seed: 3, Processes: 1, Threads: 1}, 200, 300},
	} {
		data := record(t, c.Options, c.samples)
		blocks, m := SampleBlocks(data), madeup.New(c.Options)
		var taken []Sample
		for range c.samples {
			s := *m.Next()
			s.Processes = slices.Clone(s.Processes)
			for i := range s.Processes {
				s.Processes[i].Threads = slices.Clone(s.Processes[i].Threads)
			}
			taken = append(taken, s)
		}
		random := rand.New(rand.NewPCG(c.Seed, 0))
		for range c.trials {
			h := randomHarm(random, len(data))
			found := survivors(t, h.apply(random, data), taken)
			for i, block := range blocks {
				if !found[i] && !h.hits(block) {
					t.Fatalf("seed %d: %+v lost sample %d, which lies at %v", c.Seed, h, i+1, block)
				}
			}
		}
	}
}

func survivors(t *testing.T, data []byte, taken []Sample) []bool {
	t.Helper()
	found := make([]bool, len(taken))
	r, err := Open(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return found
	}
	same := func(a, b Process) bool {
		return a.Task == b.Task && a.PPID == b.PPID && a.Started == b.Started && a.TotalCPU == b.TotalCPU && a.RSS == b.RSS &&
			slices.Equal(a.Args, b.Args) && slices.Equal(a.Threads, b.Threads)
	}
	walk(t, r, Walk{To: Forever, Sample: func(s *Sample) error {
		i := s.Number - 1
		if found[i] || s.Time != taken[i].Time || !slices.EqualFunc(s.Processes, taken[i].Processes, same) {
			t.Fatalf("sample %d came back changed, or twice", s.Number)
		}
		found[i] = true
		return nil
	}})
	return found
}

// FuzzPayloads gives a reader nonsense that passes the checks, as an uploader could.
func FuzzPayloads(f *testing.F) {
	data := record(f, small, 140)
	for seed := range uint64(200) {
		f.Add(seed, []byte{byte(seed), 0xff})
	}
	f.Fuzz(func(_ *testing.T, seed uint64, junk []byte) {
		random := rand.New(rand.NewPCG(seed, 0))
		forged := Reseal(data, func(kind byte, payload []byte) (byte, []byte) {
			if random.IntN(8) == 0 || kind == 'U' {
				copy(payload[random.IntN(len(payload)):], junk)
			}
			return kind, payload
		})
		r, err := Open(bytes.NewReader(forged), int64(len(forged)))
		if err != nil {
			return
		}
		for _, summaries := range []bool{false, true} {
			var whole Summary
			_ = r.Walk(context.Background(), Walk{ // any answer will do, but no panic and no endless loop
				To: Forever, Accept: func(Span) bool { return summaries },
				Sample:  func(s *Sample) error { whole.Add(s); s.Live(); return nil },
				Summary: func(s *Summary) error { whole.Merge(s); return nil },
			})
			whole.Fold(6)
			for i := range whole.Usages {
				whole.Usages[i].CPUStats()
			}
		}
	})
}
