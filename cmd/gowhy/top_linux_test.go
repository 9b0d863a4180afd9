package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gowhy/gowhy/internal/testenv"
)

// A terminal is a shell in a tmux server of its own.
type terminal struct {
	*testing.T
	program, dir string
}

func newTerminal(t *testing.T) *terminal {
	// The path of a socket has little room, and t.TempDir's is long.
	term := &terminal{t, testenv.Program(t, "tmux"), must(os.MkdirTemp("", "gowhy-tmux-"))}
	t.Cleanup(func() { _ = os.RemoveAll(term.dir) })
	term.tmux("new-session", "-d", "-x", "120", "-y", "36", "-c", term.dir, "env", "LC_ALL=C.UTF-8", "PS1=$ ", "HISTFILE=", "bash", "--norc")
	t.Cleanup(func() { term.tmux("kill-server") })
	return term
}

func (t *terminal) tmux(args ...string) string {
	t.Helper()
	out, err := exec.Command(t.program, append([]string{"-u", "-f", os.DevNull, "-S", filepath.Join(t.dir, "socket")}, args...)...).CombinedOutput()
	if err != nil {
		t.Fatalf("tmux %q: %v: %s", args, err, out)
	}
	return string(out)
}

func (t *terminal) press(keys ...string) { t.tmux(append([]string{"send-keys"}, keys...)...) }

// await returns the submatches of a pattern, once the screen has it.
func (t *terminal) await(pattern string) []string {
	t.Helper()
	re := regexp.MustCompile("(?m)" + pattern)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(30 * time.Millisecond) {
		screen := t.tmux("capture-pane", "-p")
		if match := re.FindStringSubmatch(screen); match != nil {
			return match
		}
		if time.Now().After(deadline) {
			t.Fatalf("no %s on the screen:\n%s", pattern, screen)
		}
	}
}

// modes returns what a program could leave changed in the terminal.
func (t *terminal) modes() string {
	return t.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag} #{mouse_any_flag} #{keypad_cursor_flag} #{wrap_flag}")
}

func TestTopInATerminal(t *testing.T) {
	t.Parallel()
	needRoot(t)
	target := exec.Command(publicCopy(t, buildWorkload(t, strippedPIE), "w\x1b[2J日本"), "bursts")
	target.Env = []string{"GOMAXPROCS=3"}
	w, term := startWorkload(t, target), newTerminal(t)
	term.press("gowhy top -i 200ms --duration 1s -p "+w.pid+"; echo status $?", "Enter")
	const name = `w\\x1b\[2J日本`
	term.await(`^ *` + w.pid + ` root .*[▁-█] .* 1\.\d+ +3 +\d+ +[\d.]+ .* ` + name + ` bursts$`)
	term.press("Enter")
	term.await(`└─\{` + name + `\}`)

	for _, size := range [][2]int{{40, 8}, {2, 2}, {200, 60}, {80, 24}} {
		term.tmux("resize-window", "-x", strconv.Itoa(size[0]), "-y", strconv.Itoa(size[1]))
		if size[0] > 2 {
			term.await(`COMMAND\n *` + w.pid + ` .* ` + name + `(?s:.*)q quit\n+\z`)
		}
	}

	term.press("d")
	term.await(`Diagnosis(?s:.*)pid ` + w.pid + `, go1(?s:.*)main\.(light|spin)`)
	term.tmux("resize-window", "-x", "120", "-y", "100")
	term.press("v")
	term.await(`^ Split +[\d.]+ cores(?s:.*)^ Hot +[\d.]+ +main\.(light|spin)`)
	term.press("w")
	if r, text := gowhy(t, "diagnose", filepath.Join(term.dir, term.await(`Saved (\S+),`)[1])); strconv.Itoa(r.Process.PID) != w.pid {
		t.Errorf("the saved capture gives:\n%s", text)
	}
	term.press("q")
	w.checkWell(t)
	term.await("None of the chosen processes is running")
	term.press("q")
	term.await("^status 0")
}

func TestTopGivesTheTerminalBack(t *testing.T) {
	t.Parallel()
	term := newTerminal(t)
	usual := term.modes()
	// An interactive shell would repair the line settings by itself, so one that is not looks at them.
	script := `before=$(stty -g)
sh -c 'echo $$ >pid; exec gowhy top --no-memory -p $$'
status=$?
[ "$(stty -g)" = "$before" ] && echo "$1 restored $status"`
	ensure(t, os.WriteFile(filepath.Join(term.dir, "run"), []byte(script), 0o600))
	signal := func(s syscall.Signal) func() {
		return func() {
			pid := must(strconv.Atoi(strings.TrimSpace(string(must(os.ReadFile(filepath.Join(term.dir, "pid")))))))
			ensure(t, syscall.Kill(pid, s))
		}
	}
	check := func(when string) {
		if now := term.modes(); now != usual {
			t.Errorf("%s: the modes are %s, and were %s", when, now, usual)
		}
	}
	for i, end := range []func(){
		func() { term.press("q") },
		func() { term.press("/", "C-c") },
		func() {
			flood := filepath.Join(term.dir, "flood")
			ensure(t, os.WriteFile(flood, []byte("q"+strings.Repeat("#", 10_000)), 0o600))
			term.tmux("load-buffer", flood, ";", "paste-buffer")
		},
		signal(syscall.SIGINT), signal(syscall.SIGTERM), signal(syscall.SIGHUP), signal(syscall.SIGQUIT),
		func() {
			term.press("C-z")
			term.await("Stopped")
			check("Ctrl-Z")
			term.press("fg", "Enter")
			term.await("q quit")
			term.press("q")
		},
	} {
		term.press("C-u", fmt.Sprint("sh run ", i), "Enter")
		term.await("q quit")
		end()
		term.await(fmt.Sprint(i, " restored 0"))
		check(fmt.Sprint("ending ", i))
	}
	term.press("TERM=no-such gowhy top --no-memory -p $$", "Enter")
	term.await(`cannot draw on this terminal \(TERM=no-such\)`)
}
