package symbols

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

// With askEnv set to "PID ADDRESS...", the test binary prints the addresses' names, so that another user can ask.
const askEnv = "GOWHY_TEST_SYMBOLS"

func TestMain(m *testing.M) {
	question := strings.Fields(os.Getenv(askEnv))
	if len(question) == 0 {
		os.Exit(m.Run())
	}
	p, err := OpenProcess(int(number(question[0])))
	if err != nil {
		fmt.Print(err)
		return
	}
	for _, addr := range question[1:] {
		fmt.Printf("%s;", p.Frames(number(addr))[0].Function)
	}
}

var nobody = &syscall.Credential{Uid: 65534, Gid: 65534}

func askAsNobody(t *testing.T, pid int, addrs ...uint64) string {
	t.Helper()
	cmd := exec.Command("/proc/self/exe")
	cmd.Env = []string{askEnv + "=" + strconv.Itoa(pid) + " " + strings.Trim(fmt.Sprint(addrs), "[]")}
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: nobody}
	return string(must(cmd.Output()))
}

func number(text string) uint64 { return must(strconv.ParseUint(text, 10, 64)) }

// A target is a running testdata/target, with the lines that it has printed, by their keys.
type target struct {
	*exec.Cmd
	in   io.WriteCloser
	out  *bufio.Scanner
	said map[string][][]string
}

func start(t *testing.T, cmd *exec.Cmd) *target {
	t.Helper()
	cmd.Stderr = os.Stderr
	tg := &target{Cmd: cmd, in: must(cmd.StdinPipe()), out: bufio.NewScanner(must(cmd.StdoutPipe())), said: map[string][][]string{}}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(tg.stop)
	tg.listen(t)
	return tg
}

func (tg *target) listen(t *testing.T) {
	t.Helper()
	for tg.out.Scan() {
		fields := strings.Split(strings.TrimSuffix(tg.out.Text(), "\t"), "\t")
		if fields[0] == "ready" {
			return
		}
		tg.said[fields[0]] = append(tg.said[fields[0]], fields[1:])
	}
	t.Fatal("the target ended before it was ready")
}

func (tg *target) tell(t *testing.T, line string) {
	t.Helper()
	must(fmt.Fprintln(tg.in, line))
	tg.listen(t)
}

func (tg *target) stop() {
	tg.in.Close()
	_ = tg.Wait()
}

func (tg *target) addr(key string) uint64 { return number(tg.said[key][0][0]) }

func (tg *target) open(t *testing.T) *Process {
	t.Helper()
	p, err := OpenProcess(tg.Process.Pid)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { p.Close() })
	return p
}

// publicDir returns a folder that any user can read.
func publicDir(t *testing.T) string {
	dir := must(os.MkdirTemp("", "symbols"))
	t.Cleanup(func() { os.RemoveAll(dir) })
	if err := os.Chmod(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// install puts a new file at path, as a package manager would.
func install(t *testing.T, from, path string) string {
	t.Helper()
	run(t, "install", "-D", from, path)
	return path
}

func run(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(testenv.Program(t, program), args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
}

func compileC(t *testing.T, source string, flags ...string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program")
	if err := os.WriteFile(path+".c", []byte(source), 0o644); err != nil {
		t.Fatal(err)
	}
	run(t, "gcc", append(flags, "-o", path, path+".c")...)
	return path
}

// library builds a shared library whose symbol "entry" is best known by a shorter name.
func library(t *testing.T, name string) string {
	return compileC(t, fmt.Sprintf(`int %s(void) { return 1; } int entry(void) __attribute__((alias(%[1]q)));`, name), "-shared", "-fPIC")
}

func wantName(t *testing.T, p *Process, addr uint64, want string) {
	t.Helper()
	if got := p.Frames(addr); got[0].Function != want {
		t.Errorf("%#x is %+v, want %q", addr, got, want)
	}
}
