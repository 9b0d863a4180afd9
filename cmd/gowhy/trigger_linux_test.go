package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/testenv"
)

// A waiter is a command that runs beside the test, in a folder of its own.
type waiter struct {
	*exec.Cmd
	log string
	out bytes.Buffer
}

func startWaiter(t *testing.T, dir, ready string, args ...string) *waiter {
	t.Helper()
	w := &waiter{Cmd: exec.CommandContext(t.Context(), args[0], args[1:]...), log: filepath.Join(t.TempDir(), "log")}
	log := must(os.Create(w.log))
	defer log.Close()
	w.Dir, w.Stdout, w.Stderr = dir, &w.out, log
	ensure(t, w.Start())
	t.Cleanup(func() {
		if _ = w.Wait(); t.Failed() {
			t.Logf("%s said:\n%s", w, w.said())
		}
	})
	w.await(t, ready, 1)
	return w
}

func startTrigger(t *testing.T, args ...string) *waiter {
	t.Helper()
	return startWaiter(t, t.TempDir(), "Watching", append([]string{"gowhy", "capture", "--json"}, args...)...)
}

func (w *waiter) said() string { return string(must(os.ReadFile(w.log))) }

func (w *waiter) await(t *testing.T, text string, times int) {
	t.Helper()
	waitUntil(t, "it said "+text, func() bool { return strings.Count(w.said(), text) >= times })
}

// captures includes any temporary file that was left behind.
func (w *waiter) captures() []string {
	return must(filepath.Glob(filepath.Join(w.Dir, "topidata", "*.gowhy*")))
}

// reports waits for the trigger to end with this status, and returns the diagnoses that it printed.
func (w *waiter) reports(t *testing.T, status, count int) (all []report, text string) {
	t.Helper()
	defer time.AfterFunc(time.Minute, func() { _ = w.Process.Kill() }).Stop()
	err := w.Wait()
	text = w.out.String()
	for decoder := json.NewDecoder(&w.out); decoder.More(); {
		var r report
		ensure(t, decoder.Decode(&r))
		all = append(all, r)
	}
	if exitCode(err) != status || len(all) != count {
		t.Fatalf("%v, and %d reports; want status %d and %d:\n%s", err, len(all), status, count, text)
	}
	return all, text
}

// markedPage waits until the chart of a server's only run has a capture on it, and returns the capture's page.
func markedPage(t *testing.T, site string) []byte {
	t.Helper()
	get := func(path string) []byte {
		answer, err := http.Get(site + path)
		ensure(t, err)
		defer answer.Body.Close()
		return must(io.ReadAll(answer.Body))
	}
	var got struct {
		Runs     []struct{ Tag, Name string }
		Captures []struct{ Path, Process string }
	}
	waitUntil(t, "the chart has a mark", func() bool {
		if ensure(t, json.Unmarshal(get("/-/api/runs"), &got)); len(got.Runs) > 0 {
			ensure(t, json.Unmarshal(get("/-/api/runs/"+got.Runs[0].Tag+"/"+got.Runs[0].Name+"/chart"), &got))
		}
		return len(got.Captures) == 1 && got.Captures[0].Process != ""
	})
	return get("/-/captures/" + got.Captures[0].Path)
}

// The limits on CPU are low because a spike gets only a part of a core on a crowded machine.
func TestTrigger(t *testing.T) {
	needRoot(t)
	program, topid := build(t, "./testdata/moody"), build(t, "../topid")
	name := filepath.Base(program)

	t.Run("a spike is caught, and marked on its chart", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		w := startTrigger(t, m.pid, "--when", "cpu>10%", "--max-captures", "1")
		site, _ := serve(t, filepath.Join(w.Dir, "topidata"), "127.0.0.1:0")
		const nobody = 65534
		ensure(t, os.Chown(filepath.Join(w.Dir, "topidata"), nobody, nobody))
		startWaiter(t, t.TempDir(), "", topid, "-p", m.pid, "-chart", "-server", site)
		if time.Sleep(1500 * time.Millisecond); strings.Contains(w.said(), "Capturing") {
			t.Fatal("the healthy program set it off")
		}
		m.tell("compile 5s")
		reports, text := w.reports(t, 0, 1)
		wantFirst(t, reports[0], text, "repeated-setup", "compile")
		if !strings.Contains(text, "cpu>10% held for") || !strings.Contains(text, "ended with the episode") || !strings.Contains(text, `"complete": true`) {
			t.Errorf("the capture does not say why it began and ended:\n%s", text)
		}
		if saved := must(os.Stat(w.captures()[0])); saved.Sys().(*syscall.Stat_t).Uid != nobody || saved.Mode().Perm() != 0o600 {
			t.Error("the capture is not the folder's owner's alone")
		}
		if page := markedPage(t, strings.TrimSuffix(site, "/")); !bytes.Contains(page, []byte("repeated-setup")) {
			t.Error("the mark does not lead to the finding")
		}
	})

	t.Run("a spike is caught from afar", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		w := startTrigger(t, forward(t, m.address), "--when", "cpu>10% and goroutines>1", "-o", "one.gowhy")
		m.tell("compile 4s")
		reports, text := w.reports(t, 0, 1)
		wantFirst(t, reports[0], text, "repeated-setup", "compile")
		if later, _ := gowhy(t, "diagnose", filepath.Join(w.Dir, "one.gowhy")); !slices.Equal(later.Findings, reports[0].Findings) || !strings.Contains(text, `"complete": true`) {
			t.Errorf("saved: %+v\n%s", later.Findings, text)
		}
	})

	t.Run("throttling", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		testenv.LimitCPU(t, m.Process.Pid, 0.1)
		w := startTrigger(t, m.pid, "--when", "throttled>30%", "--duration", "2s", "-o", "one.gowhy")
		if time.Sleep(1500 * time.Millisecond); strings.Contains(w.said(), "Capturing") {
			t.Fatal("a quota that is not used up set it off")
		}
		m.tell("compile 1m")
		if reports, text := w.reports(t, 0, 1); !reports[0].found("cpu-throttling") {
			t.Error(text)
		}
	})

	t.Run("memory, threads and goroutines", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		var waiters []*waiter
		for _, condition := range []string{"rss>80MB", "rss-growth>50MB/1m", "threads>90", "goroutines>90"} {
			waiters = append(waiters, startTrigger(t, m.pid, "--when", "cpu>9999%", "--when", condition, "--for", "0", "--duration", "1s", "--max-captures", "1"))
		}
		time.Sleep(time.Second)
		for _, w := range waiters {
			if strings.Contains(w.said(), "Capturing") {
				t.Errorf("%s went off early", w)
			}
		}
		m.tell("swell 1m")
		for _, w := range waiters {
			if _, text := w.reports(t, 0, 1); len(w.captures()) != 1 || !strings.Contains(text, w.Args[7]+" held") {
				t.Errorf("%s saved %v", w, w.captures())
			}
		}
	})

	t.Run("a restart is followed", func(t *testing.T) {
		t.Parallel()
		own := publicCopy(t, program, "r"+name)
		first := startMoody(t, own, freeAddress(t))
		options := []string{"--when", "threads>90", "--for", "0", "--duration", "1s", "--max-captures", "1"}
		byName, byURL := startTrigger(t, append(options, "r"+name)...), startTrigger(t, append(options, forward(t, first.address))...)
		byPID := startTrigger(t, append(options, first.pid)...)
		first.stop(t)
		if byPID.reports(t, 1, 0); !strings.Contains(byPID.said(), "give its name") {
			t.Error("a pid's exit is not explained")
		}
		second := startMoody(t, own, first.address)
		second.tell("swell 1m")
		for _, w := range []*waiter{byName, byURL} {
			if reports, _ := w.reports(t, 0, 1); reports[0].Process.PID != second.Process.Pid {
				t.Errorf("%s captured pid %d", w, reports[0].Process.PID)
			}
		}
	})

	t.Run("the start tells what is amiss", func(t *testing.T) {
		t.Parallel()
		m, dir := startMoody(t, publicCopy(t, program, "s"+name), freeAddress(t)), t.TempDir()
		ensure(t, os.Mkdir(filepath.Join(dir, "s"+name), 0o777)) // its source, which is no target for a trigger
		for endpoint, works := range map[string]bool{m.address: true, forward(t, freeAddress(t)): false} {
			w := startWaiter(t, dir, "Watching", "gowhy", "capture", "s"+name, "--when", "cpu>9999%", "--pprof", endpoint)
			if strings.Contains(w.said(), "will lack the source pprof") == works {
				t.Errorf("with an endpoint that works: %v", works)
			}
		}
		wantFailure(t, "URL", "capture", m.pid, "--when", "threads>0", "--pprof", "http://[")
	})

	t.Run("limits", func(t *testing.T) {
		t.Parallel()
		m := startMoody(t, program, freeAddress(t))
		always := []string{m.pid, "--when", "threads>0", "--for", "0", "--interval", "100ms", "--duration", "1s"}
		counted, cooling := startTrigger(t, append(always, "--cooldown", "0", "--max-captures", "3")...), startTrigger(t, always...)
		full := startTrigger(t, append(always, "--max-size", "100B")...)
		cooling.await(t, "Saved", 1)
		if counted.reports(t, 0, 3); len(counted.captures()) != 3 {
			t.Errorf("three were allowed: %v", counted.captures())
		}
		ensure(t, cooling.Process.Signal(os.Interrupt))
		if cooling.reports(t, 0, 1); len(cooling.captures()) != 1 {
			t.Errorf("during the cool-down: %v", cooling.captures())
		}
		if full.reports(t, 1, 1); len(full.captures()) != 0 || !strings.Contains(full.said(), "was not saved") {
			t.Errorf("beyond --max-size: %v", full.captures())
		}
		wantFailure(t, "goroutines cannot be watched", "capture", fmt.Sprint(startWorkload(t, exec.Command("sh", "-c", "echo; read line")).Process.Pid), "--when", "goroutines>1")
		wantFailure(t, "has no room", "capture", m.pid, "--when", "cpu>1%", "--dir", filepath.Join(counted.Dir, "topidata"), "--max-size", "1kB")
	})
}
