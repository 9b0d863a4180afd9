package pidinfo

import (
	"bytes"
	"errors"
	"math"
	"strings"
	"time"
)

// tick is the unit of times in /proc. USER_HZ is 100 on every architecture
// that Go supports, whatever the kernel's own HZ.
const tick = 10 * time.Millisecond

var errMalformed = errors.New("not in the kernel's format")

// stat is what we use of /proc/PID/stat; proc_pid_stat(5) numbers the fields.
type stat struct {
	name                     []byte // points into the parsed text
	state                    byte
	ppid, priority, threads  int
	minorFaults, majorFaults uint64
	user, system, children   time.Duration
	started                  time.Duration
	virtualSize, rssPages    uint64
	ignoredSignals           uint64
}

func (st *stat) parse(text []byte) error {
	// A name may hold anything, ") " included; nothing after it holds a ')'.
	open, end := bytes.IndexByte(text, '('), bytes.LastIndexByte(text, ')')
	if open < 0 || end < open || end+3 > len(text) {
		return errMalformed
	}
	st.name, st.state = text[open+1:end], text[end+2]
	w := words{text: text[end+3:]}
	st.ppid = w.int() // 4
	w.skip(5)
	st.minorFaults = w.uint() // 10
	w.skip(1)
	st.majorFaults = w.uint() // 12
	w.skip(1)
	st.user, st.system = w.duration(tick), w.duration(tick) // 14, 15
	st.children = w.duration(tick) + w.duration(tick)       // 16, 17
	st.priority = w.int()                                   // 18
	w.skip(1)
	st.threads = w.int() // 20
	w.skip(1)
	st.started = w.duration(tick)                    // 22
	st.virtualSize, st.rssPages = w.uint(), w.uint() // 23, 24
	if w.bad {
		return errMalformed
	}
	w.skip(8)
	st.ignoredSignals = w.uint() // 33
	return nil
}

// parseSchedstat reads a thread's time on a CPU and on a run queue.
func parseSchedstat(text []byte) (cpu, wait time.Duration, err error) {
	w := words{text: text}
	cpu, wait = w.duration(1), w.duration(1)
	if w.bad {
		return 0, 0, errMalformed
	}
	return cpu, wait, nil
}

func parseIO(text []byte) (io IO, ok bool) {
	ok = lookup(text, "rchar:", &io.Read) && lookup(text, "wchar:", &io.Written) &&
		lookup(text, "syscr:", &io.ReadCalls) && lookup(text, "syscw:", &io.WriteCalls) &&
		lookup(text, "read_bytes:", &io.StorageRead) && lookup(text, "write_bytes:", &io.StorageWritten)
	return io, ok
}

// splitArgs splits a cmdline file. A program that rewrites its title pads it
// with NULs, which cannot be told from empty last arguments; both are dropped.
func splitArgs(cmdline string) []string {
	if cmdline = strings.TrimRight(cmdline, "\x00"); cmdline == "" {
		return nil
	}
	return strings.Split(cmdline, "\x00")
}

// isTitle reports whether a cmdline file looks written by the program, as with
// setproctitle: padded with NULs, or one string of several words.
func isTitle(cmdline string) bool {
	first, rest, _ := strings.Cut(cmdline, "\x00")
	return strings.HasSuffix(cmdline, "\x00\x00") || rest == "" && strings.Contains(first, " ")
}

// lookup stores the number that follows key at the start of a line.
func lookup(text []byte, key string, value *uint64) bool {
	w := lineOf(text, key)
	*value = w.uint()
	return !w.bad
}

// lineOf returns the rest of the first line that starts with key.
func lineOf(text []byte, key string) words {
	for line := range bytes.Lines(text) {
		if len(line) >= len(key) && string(line[:len(key)]) == key {
			return words{text: line[len(key):]}
		}
	}
	return words{bad: true}
}

// words reads blank-separated values without allocating. A value that is
// missing or malformed reads as zero and sets bad.
type words struct {
	text []byte
	bad  bool
}

func (w *words) next() []byte {
	text, start := w.text, 0
	for start < len(text) && text[start] <= ' ' {
		start++
	}
	end := start
	for end < len(text) && text[end] > ' ' {
		end++
	}
	w.text = text[end:]
	return text[start:end]
}

func (w *words) skip(n int) {
	for range n {
		w.next()
	}
}

func (w *words) uint() uint64 { return w.digits(w.next(), math.MaxUint64) }

func (w *words) int() int {
	word := w.next()
	if len(word) > 0 && word[0] == '-' {
		return -int(w.digits(word[1:], math.MaxInt32))
	}
	return int(w.digits(word, math.MaxInt32))
}

// duration refuses more than 146 years, so that two can be added.
func (w *words) duration(unit time.Duration) time.Duration {
	return time.Duration(w.digits(w.next(), uint64(math.MaxInt64/2/unit))) * unit
}

// decimal reads a number such as 0.25, after any "name=".
func (w *words) decimal() float64 {
	word := w.next()
	word = word[bytes.IndexByte(word, '=')+1:]
	whole, fraction, found := bytes.Cut(word, []byte{'.'})
	n := float64(w.digits(whole, math.MaxUint32))
	if !found {
		return n
	}
	scale := math.Pow10(min(len(fraction), 20))
	return (n*scale + float64(w.digits(fraction, math.MaxUint32))) / scale
}

func (w *words) digits(word []byte, limit uint64) uint64 {
	var n uint64
	for _, c := range word {
		digit := uint64(c - '0')
		if digit > 9 || n > math.MaxUint64/10 || n*10+digit < digit {
			w.bad = true
			return 0
		}
		n = n*10 + digit
	}
	if len(word) == 0 || n > limit {
		w.bad = true
		return 0
	}
	return n
}
