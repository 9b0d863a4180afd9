package main

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/gowhy/gowhy/internal/testenv"
)

func TestExperimentScripts(t *testing.T) {
	root, bin := testenv.Root(t), t.TempDir()
	outputOf(t, "go", "build", "-C", root, "-o", bin, "./bench/experiment/testdata/subject")
	cache := outputOf(t, "go", "env", "GOCACHE")
	testenv.Program(t, "git")
	testscript.Run(t, testscript.Params{
		Dir: "testdata/experiment",
		Setup: func(e *testscript.Env) error {
			e.Setenv("PATH", bin+string(filepath.ListSeparator)+e.Getenv("PATH"))
			e.Setenv("GOCACHE", strings.TrimSpace(cache))
			e.Setenv("CAPTURES", filepath.Join(root, "internal", "diagnose", "testdata"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits,
			"field": checkField,
		},
	})
}

// startCompare starts a comparison whose third run writes its pid to a file and hangs, and returns that pid.
func startCompare(t *testing.T) (cmd *exec.Cmd, stdout *bytes.Buffer, hung int) {
	dir := t.TempDir()
	const line = `echo >>runs; if [ $(wc -l <runs) -gt 2 ]; then setsid sleep 60 & echo $! >pid; wait; fi`
	cmd, stdout = exec.Command("gowhy", "compare", "--json", "--warmup", "0", "--dir", dir, line, line), &bytes.Buffer{}
	cmd.Stdout = stdout
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })
	waitUntil(t, "the third run", func() bool {
		text, _ := os.ReadFile(filepath.Join(dir, "pid"))
		hung, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return hung != 0
	})
	return cmd, stdout, hung
}

func TestCtrlCReportsTheRunsSoFar(t *testing.T) {
	cmd, stdout, hung := startCompare(t)
	_ = cmd.Process.Signal(os.Interrupt)
	var r struct {
		Interrupted bool
		Runs        int
	}
	if err := cmd.Wait(); err != nil || json.Unmarshal(stdout.Bytes(), &r) != nil || !r.Interrupted || r.Runs != 1 {
		t.Errorf("%v\n%s", err, stdout)
	}
	if syscall.Kill(hung, 0) == nil {
		t.Error("the command is still running")
	}
}

func TestNoChildOutlivesAKilledCompare(t *testing.T) {
	cmd, _, hung := startCompare(t)
	_ = cmd.Process.Kill()
	_ = cmd.Wait()
	waitUntil(t, "the command's end", func() bool { return syscall.Kill(hung, 0) != nil })
}
