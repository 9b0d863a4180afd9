package pidinfo

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const helperVariable = "PIDINFO_TEST_HELPER"

// The main goroutine keeps the main thread, which a worker must never get.
func init() { runtime.LockOSThread() }

func TestMain(m *testing.M) {
	if os.Getenv(helperVariable) != "" {
		obey()
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		log.Fatal(err)
	}
	m.Run()
}

// obey is the helper: it carries out each line of input and answers with a
// number. It ends with its input.
func obey() {
	var memory []byte
	workers := map[int]chan func(){}
	fmt.Println(0)
	for in := bufio.NewScanner(os.Stdin); in.Scan(); {
		verb, rest, _ := strings.Cut(in.Text(), " ")
		var a, b, answer int
		var word string
		_, _ = fmt.Sscan(rest, &a, &b, &word) // as many as the verb has
		var done sync.WaitGroup
		switch verb {
		case "name":
			must(os.WriteFile("/proc/self/comm", []byte(rest), 0))
		case "retitle":
			copy(unsafe.Slice(unsafe.StringData(os.Args[1]), len(os.Args[1])), rest)
		case "exec":
			must(syscall.Exec("/proc/self/exe", []string{"helper", rest}, os.Environ()))
		case "grow": // by a MiB
			memory = make([]byte, a<<20)
			for i := range memory {
				memory[i] = 1
			}
		case "burn": // on a threads, b ms each
			for range a {
				done.Go(func() {
					runtime.LockOSThread()
					defer runtime.UnlockOSThread()
					burn(time.Duration(b) * time.Millisecond)
				})
			}
		case "thread": // answers with its tid
			jobs, tid := make(chan func()), make(chan int)
			go func() {
				runtime.LockOSThread()
				tid <- unix.Gettid()
				for job := range jobs {
					job()
				}
			}()
			answer = <-tid
			workers[answer] = jobs
		case "work": // thread a burns b µs, and takes the name word
			done.Add(1)
			workers[a] <- func() {
				defer done.Done()
				if word != "" {
					must(os.WriteFile("/proc/thread-self/comm", []byte(word), 0))
				}
				burn(time.Duration(b) * time.Microsecond)
			}
		case "behead": // ends the main thread alone, and with it all answers
			fmt.Println(0)
			_, _, _ = unix.Syscall(unix.SYS_EXIT, 0, 0, 0)
		case "end": // thread a
			close(workers[a])
		}
		done.Wait()
		fmt.Println(answer)
	}
	runtime.KeepAlive(memory)
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func burn(d time.Duration) {
	start, _ := readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	for now := start; now-start < d; {
		now, _ = readClock(unix.CLOCK_THREAD_CPUTIME_ID)
	}
}

// A helper is a process that does what a test says.
type helper struct {
	t   *testing.T
	pid int
	in  io.Writer
	out io.Reader
}

func startHelper(t *testing.T, args ...string) *helper {
	cmd := exec.Command("/proc/self/exe", args...)
	cmd.Env = append(os.Environ(), helperVariable+"=1")
	h := start(t, cmd)
	h.answer()
	return h
}

// startShell runs a script, which can wait for the test with "read".
func startShell(t *testing.T, script string) *helper {
	return start(t, exec.Command("sh", "-c", script))
}

func start(t *testing.T, cmd *exec.Cmd) *helper {
	in, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	cmd.Stderr, cmd.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setpgid: true}
	check(t, cmd.Start())
	t.Cleanup(func() { _, _ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL), cmd.Wait() })
	return &helper{t, cmd.Process.Pid, in, out}
}

func (h *helper) do(words ...any) int {
	h.t.Helper()
	_, err := fmt.Fprintln(h.in, words...)
	check(h.t, err)
	return h.answer()
}

func (h *helper) answer() (n int) {
	h.t.Helper()
	_, err := fmt.Fscanln(h.out, &n)
	check(h.t, err)
	return n
}

// eventually waits for the kernel to reach a state; it takes no samples.
func eventually(t *testing.T, what string, reached func() bool) {
	t.Helper()
	for deadline := time.Now().Add(10 * time.Second); !reached(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("timed out waiting until", what)
		}
	}
}

// stateOf returns the kernel's state of a task, or 0 if there is none.
func stateOf(id int) byte {
	text, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/stat")
	var st stat
	if st.parse(text) != nil {
		return 0
	}
	return st.state
}

// settle waits until none of a process's threads runs.
func settle(t *testing.T, pid int) {
	t.Helper()
	eventually(t, "the process sleeps", func() bool {
		before, _ := processClock(pid)
		time.Sleep(15 * time.Millisecond)
		after, _ := processClock(pid)
		return before == after && !unsettled(stateOf(pid))
	})
}

// freeze stops a process, so that all readings of it are of the same moment.
func freeze(t *testing.T, pid int) (thaw func()) {
	t.Helper()
	check(t, syscall.Kill(pid, syscall.SIGSTOP))
	eventually(t, "every thread has stopped", func() bool {
		tasks, _ := os.ReadDir(fmt.Sprintf("/proc/%d/task", pid))
		for _, task := range tasks {
			if tid, _ := strconv.Atoi(task.Name()); stateOf(tid) != 'T' {
				return false
			}
		}
		return true
	})
	settle(t, pid)
	return func() { check(t, syscall.Kill(pid, syscall.SIGCONT)) }
}
