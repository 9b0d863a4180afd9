package pidinfo

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"
)

const (
	// defaultMaxKept bounds kernel memory that no RSS shows: each open /proc
	// file pins about 5 KB.
	defaultMaxKept = 2048

	// maxArgs is as much of a command line as anyone reads; it can be megabytes.
	maxArgs = 128 << 10

	// maxFile has room for /proc/stat on a machine with thousands of CPUs.
	maxFile = 16 << 20
)

// A procDir reads files below a /proc without allocating. What it returns is
// valid until its next call.
type procDir struct {
	root          string
	fd            int
	procfs        bool // the kernel's, not a copy
	local         bool // and its pids are those of our PID namespace
	kept, maxKept int
	path, buf     []byte
}

// A handle is a file kept open, as its descriptor plus one. Reading it again
// costs a third of opening it anew.
type handle int32

func openProcDir(root string) (*procDir, error) {
	d := &procDir{root: cmp.Or(root, "/proc"), buf: make([]byte, 4096)}
	var err error
	if d.fd, d.procfs, err = openRoot(d.root); err != nil {
		return nil, err
	}
	if d.procfs {
		// NSpid lists our pid in each namespace from this /proc's down to ours.
		text, _ := d.read(0, 0, "self/status", nil)
		w := lineOf(text, "NSpid:")
		if w.bad {
			w = lineOf(text, "Pid:") // before Linux 4.1
		}
		d.local = w.int() == os.Getpid() && len(w.next()) == 0
	}
	return d, nil
}

func (d *procDir) close() { closeFile(d.fd) }

// open opens name, PID/name or PID/task/TID/name, as far as the ids are given.
func (d *procDir) open(pid, tid int, name string) (int, error) {
	p := d.path[:0]
	if pid != 0 {
		p = append(strconv.AppendInt(p, int64(pid), 10), '/')
	}
	if tid != 0 {
		p = append(strconv.AppendInt(append(p, "task/"...), int64(tid), 10), '/')
	}
	d.path = append(append(p, name...), 0)
	return openAt(d.fd, d.path)
}

// read returns a file's text. If keep is not nil and there is room, the file
// stays open in it.
func (d *procDir) read(pid, tid int, name string, keep *handle) ([]byte, error) {
	if keep != nil && *keep != 0 {
		if text, err := d.readOpen(int(*keep-1), name); err == nil {
			return text, nil
		}
		// The file belongs to a task that is gone, but its id may live on.
		d.release(keep)
	}
	fd, err := d.open(pid, tid, name)
	if err != nil {
		return nil, err
	}
	text, err := d.readOpen(fd, name)
	if err == nil && keep != nil && d.kept < d.maxKept {
		*keep = handle(fd + 1)
		d.kept++
	} else {
		closeFile(fd)
	}
	return text, err
}

// readOpen reads from the start in one call, which makes the kernel write the
// text anew and keeps it consistent.
func (d *procDir) readOpen(fd int, name string) ([]byte, error) {
	limit, mayBlock := maxFile, false
	switch name {
	case "cmdline":
		limit, mayBlock = maxArgs, true
	case "smaps_rollup":
		mayBlock = true
	}
	for {
		buf := d.buf[:min(len(d.buf), limit)]
		n, err := readStart(fd, buf, mayBlock || !d.procfs)
		if err != nil {
			return nil, err
		}
		if n < len(buf) || n == limit {
			return buf[:n], nil
		}
		d.buf = make([]byte, 2*len(d.buf))
	}
}

func (d *procDir) release(h *handle) {
	if *h != 0 {
		closeFile(int(*h - 1))
		*h = 0
		d.kept--
	}
}

func (d *procDir) readStat(pid, tid int, keep *handle, st *stat) error {
	text, err := d.read(pid, tid, "stat", keep)
	if err != nil {
		return err
	}
	return st.parse(text)
}

// list appends to ids, in order, the entries of a folder that are numbers.
func (d *procDir) list(ids []int, pid int, name string) ([]int, error) {
	fd, err := d.open(pid, 0, name)
	if err != nil {
		return ids, err
	}
	defer closeFile(fd)
	for {
		n, err := readEntries(fd, d.buf)
		if n <= 0 {
			slices.Sort(ids)
			return ids, err
		}
		// struct linux_dirent64 has its length at byte 16 and its name at 19.
		for entries := d.buf[:n]; len(entries) > 0; {
			size := binary.NativeEndian.Uint16(entries[16:])
			name := entries[19:size]
			var w words
			if id := w.digits(name[:slices.Index(name, 0)], math.MaxInt32); !w.bad {
				ids = append(ids, int(id))
			}
			entries = entries[size:]
		}
	}
}

// uptime returns the time on the scale of Task.Started, or zero if unknown.
func (d *procDir) uptime() time.Duration {
	if d.procfs {
		return bootClock()
	}
	text, _ := d.read(0, 0, "uptime", nil)
	w := words{text: text}
	return time.Duration(w.decimal() * float64(time.Second))
}

// explain words the failure to read a process.
func (d *procDir) explain(pid int, err error) error {
	switch {
	case isGone(err):
		return fmt.Errorf("pid %d: %w", pid, ErrNoProcess)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("reading pid %d in %s: %w; run as its user or as root", pid, d.root, err)
	}
	return fmt.Errorf("reading pid %d in %s: %w", pid, d.root, err)
}

func isGone(err error) bool {
	return errors.Is(err, syscall.ENOENT) || errors.Is(err, syscall.ESRCH)
}

// isShortage reports whether err is about our resources, not about the file.
func isShortage(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE) || errors.Is(err, syscall.ENOMEM)
}
