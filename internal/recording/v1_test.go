package recording_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/gowhy/gowhy/internal/recording"
)

// TestVersion1StillOpens reads a file that topid wrote. Neither it nor these figures may ever change.
func TestVersion1StillOpens(t *testing.T) {
	data, err := os.ReadFile("testdata/v1.topid")
	if err != nil {
		t.Fatal(err)
	}
	r := open(t, data)
	info, _ := r.Info()
	if r.Host != "rig" || r.Tag != "release" || r.Interval != 100_000 || !strings.HasSuffix(r.BootID, "0001") || !r.Ended || !strings.HasSuffix(info, "version 1\n") {
		t.Errorf("the header is %+v, and the text %q", r.Header, info)
	}
	digest, summaries := sha256.New(), 0
	walk(t, r, Walk{To: Forever, Sample: func(s *Sample) error {
		fmt.Fprintln(digest, s.Number, s.Time, s.Interval, s.TotalCPU, s.System.MemoryFree, s.System.Load1, s.System.All.Recent.User)
		for _, p := range s.Processes {
			fmt.Fprintln(digest, p.ID, p.PPID, p.Name, p.Args, p.Started, p.State, p.CPU, p.User, p.System, p.TotalCPU, p.RSS)
			for _, t := range p.Threads {
				fmt.Fprintln(digest, t.ID, t.Name, t.Priority, t.CPU, t.Wait)
			}
		}
		return nil
	}})
	walk(t, r, Walk{To: Forever, Accept: func(Span) bool { return true }, Sample: func(*Sample) error { return nil }, Summary: func(s *Summary) error {
		summaries++
		for _, u := range s.Usages {
			fmt.Fprintln(digest, u.PID, u.Name, u.Samples, u.User, u.System, u.CPU.Peak, u.CPUStats().P95, u.MemorySum)
		}
		return nil
	}})
	if got := fmt.Sprintf("%.8x", digest.Sum(nil)); got != "427d838ace49be09" || summaries != 2 {
		t.Errorf("its samples and its %d summaries now read as %s", summaries, got)
	}
}
