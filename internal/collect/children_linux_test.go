package collect

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestBusyChildrenAreMentioned(t *testing.T) {
	for script, want := range map[string]bool{
		"timeout --foreground 20 sh -c 'while :; do :; done' & wait": true,
		"sleep 20 & wait": false,
	} {
		parent := exec.Command("sh", "-c", script)
		parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
		if err := parent.Start(); err != nil {
			t.Fatal(err)
		}
		o := options()
		o.Duration = time.Second
		notes := strings.Join(mustCollect(t, fmt.Sprint(parent.Process.Pid), o).Notes, "\n")
		_ = syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)
		_ = parent.Wait()
		if strings.Contains(notes, "Its child processes used") != want || want && !strings.Contains(notes, "(sh)") {
			t.Errorf("%s: %q", script, notes)
		}
	}
}
