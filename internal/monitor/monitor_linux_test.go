package monitor

import (
	"io"
	"os/exec"
	"testing"
)

func TestSteadyRefreshAllocatesNothing(t *testing.T) {
	busy := exec.Command("sh", "-c", "i=0; while [ $i -lt 9000000 ]; do i=$((i+1)); done")
	if err := busy.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _, _ = busy.Process.Kill(), busy.Wait() }()

	c := parse(t, "-tree", "-thread", "-sys", "-i", "1ms")
	c.sampler.PIDs = []int{busy.Process.Pid}
	w, err := newWatch(c, io.Discard, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	defer w.close(nil) //nolint:errcheck // it records nothing
	refreshes := func() {
		for n := 0; n < 30 && w.wait(nil); n++ {
			s, err := w.sample()
			if err != nil || w.keep(s) != nil {
				t.Fatal(err)
			}
		}
	}
	// Buffers may still grow in the first rounds.
	for range 5 {
		if testing.AllocsPerRun(1, refreshes) == 0 {
			return
		}
	}
	t.Error("every round of 30 refreshes allocated")
}
