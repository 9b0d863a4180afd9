package collect

import (
	"bufio"
	"fmt"
	"os/exec"
	"slices"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/testenv/toolchain"
)

func TestCodeOfAProcess(t *testing.T) {
	program := toolchain.Current(t).Build(t, "machinecode/testdata/shapes", toolchain.Mode{Name: "pie-stripped", PIE: true, Stripped: true})
	cmd := exec.Command(program, "spin")
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		_ = cmd.Wait()
	})
	if _, err := bufio.NewReader(out).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	o := options()
	o.Duration = time.Second
	c := mustCollect(t, fmt.Sprint(cmd.Process.Pid), o)

	parts := c.Of(capture.Code)
	if len(parts) != 1 {
		t.Fatalf("got %d parts of code, want 1", len(parts))
	}
	var code capture.MachineCode
	if err := parts[0].DecodeJSON(&code); err != nil {
		t.Fatal(err)
	}
	if !slices.ContainsFunc(code.Loops, func(l capture.Loop) bool { return l.Function == "main.spinOnFlag" && l.Empty }) {
		t.Errorf("the loops are %+v, want the empty one of main.spinOnFlag among them", code.Loops)
	}
	if slices.ContainsFunc(code.Loops, func(l capture.Loop) bool { return l.Function == "main.chase" }) {
		t.Errorf("the loops are %+v, want none of main.chase, which never ran", code.Loops)
	}
	if !slices.ContainsFunc(code.Tickers, func(c capture.TickerCall) bool { return c.Function == "main.deferred" }) {
		t.Errorf("the tickers are %+v, want that of main.deferred among them, although it never ran", code.Tickers)
	}
	if slices.ContainsFunc(c.Sources, func(s capture.Source) bool { return s.Name == string(capture.Code) }) {
		t.Errorf("the sources are %+v, want the code left out", c.Sources)
	}
}
