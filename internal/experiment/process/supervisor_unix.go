//go:build linux || darwin

package process

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// A look at the tree costs about 0.1 ms. They start close together, to see a short
	// command's threads, and then spread out, to take next to nothing from a long one.
	firstLook, slowestLook = 2 * time.Millisecond, 100 * time.Millisecond
	// grace is how long a tree has to end by itself: after SIGTERM, or after its first process.
	grace = 2 * time.Second
	// idleStrays is how long strays must use no CPU to be killed before grace is over.
	idleStrays = 50 * time.Millisecond
	// killPatience gives up on a process that is another user's, or stuck in the kernel.
	killPatience = 5 * time.Second
)

func init() {
	if len(os.Args) == 1 && os.Args[0] == supervisorName {
		syscall.CloseOnExec(3)
		syscall.CloseOnExec(4)
		supervise(gob.NewDecoder(os.NewFile(3, "requests")), gob.NewEncoder(os.NewFile(4, "replies")))
		syscall.Exit(0) // os.Exit would add a race build's pause, and a coverage build's output
	}
}

func supervisorCommand() (*exec.Cmd, error) {
	// This path holds even if a set-up command replaces the binary. It also gives the
	// supervisor another name, so that it survives a "killall -9 gowhy" to clean up.
	self := "/proc/self/exe"
	if _, err := os.Stat(self); err != nil {
		if self, err = os.Executable(); err != nil {
			return nil, fmt.Errorf("cannot find gowhy's own binary, to watch the command: %w", err)
		}
	}
	// In a group of its own, it gets neither Ctrl-C nor a kill that is aimed at the caller's.
	return &exec.Cmd{Path: self, Args: []string{supervisorName}, SysProcAttr: &syscall.SysProcAttr{Setpgid: true}}, nil
}

// killGroupOf is the caller's last resort when the supervisor has been killed.
func killGroupOf(pid int) {
	if group, err := syscall.Getpgid(pid); pid > 0 && err == nil && group != syscall.Getpgrp() {
		_ = syscall.Kill(-group, syscall.SIGKILL)
	}
}

// A death is one process that the supervisor has waited for.
type death struct {
	pid    int
	at     time.Time
	status syscall.WaitStatus
	usage  syscall.Rusage // its own, and that of the children that it waited for
}

type supervisor struct {
	launch
	tree    *tree // nil where the processes cannot be seen
	replies *gob.Encoder
	began   time.Time
	exit    Exit
	ended   bool // the first process has

	requests <-chan request // closed to kill
	deaths   <-chan death   // closed when no child is left
}

func supervise(requests *gob.Decoder, replies *gob.Encoder) {
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT)
	var c Command
	if requests.Decode(&c) != nil {
		return
	}
	s := &supervisor{replies: replies, requests: receive(requests)}
	var err error
	if s.launch, err = prepare(c, adoptOrphans()); err != nil {
		_ = replies.Encode(reply{Error: err.Error()})
		return // which closes the gate, and the shell exits
	}
	s.began = time.Now()
	s.tree, s.exit.RSSFloor = watchTree(), rssFloor(s.launch)
	s.deaths = reap()
	_ = replies.Encode(reply{PID: s.pid})
	if s.gate != nil {
		s.began = time.Now()
	}
	s.release()
	s.follow(signals)
	s.kill()
	s.tree.complete(&s.exit.Usage)
	_ = replies.Encode(reply{Exit: &s.exit})
}

func receive(d *gob.Decoder) <-chan request {
	requests := make(chan request)
	go func() {
		defer close(requests)
		for r := request(0); d.Decode(&r) == nil; {
			requests <- r
		}
	}()
	return requests
}

func reap() <-chan death {
	deaths := make(chan death, 256) // room, so that a look at the tree delays no time stamp
	go func() {
		defer close(deaths)
		for {
			var d death
			var err error
			d.pid, err = syscall.Wait4(-1, &d.status, 0, &d.usage)
			d.at = time.Now()
			if err == nil {
				deaths <- d
			} else if !errors.Is(err, syscall.EINTR) {
				return
			}
		}
	}()
	return deaths
}

// follow returns when the tree is gone, or when what is left of it should be killed.
func (s *supervisor) follow(signals <-chan os.Signal) {
	var deadline <-chan time.Time
	pause := firstLook
	look := time.NewTimer(pause)
	for {
		select {
		case d, more := <-s.deaths:
			if !more {
				return
			}
			if s.account(d); d.pid == s.pid && !s.exit.Stopped {
				deadline = time.After(grace)
				s.tree.look()
				s.exit.Strays = s.tree.alive()
				look.Reset(idleStrays)
			}
		case <-look.C:
			if busy := s.tree.look(); !busy && s.ended && !s.exit.Stopped {
				return
			}
			pause = min(pause+pause/2, slowestLook)
			look.Reset(pause)
			if s.ended {
				look.Reset(idleStrays)
			}
		case r := <-s.requests:
			switch {
			case r == read:
				_ = s.replies.Encode(reply{Reading: new(s.tree.read(s.exit.Usage))})
			case r == stop && deadline == nil:
				s.exit.Stopped, deadline = true, time.After(grace)
				s.signal(syscall.SIGTERM)
			case r != stop:
				s.exit.Stopped = s.exit.Stopped || !s.ended
				return
			}
		case <-deadline:
			return
		case <-signals:
			return
		}
	}
}

func (s *supervisor) account(d death) {
	u := &s.exit.Usage
	user, system := time.Duration(d.usage.Utime.Nano()), time.Duration(d.usage.Stime.Nano())
	u.User, u.System, u.CPU = u.User+user, u.System+system, u.CPU+user+system
	u.Switches += int64(d.usage.Nvcsw + d.usage.Nivcsw)       //nolint:unconvert // 32 bits on some systems
	u.PeakRSS = max(u.PeakRSS, int64(d.usage.Maxrss)*rssUnit) //nolint:unconvert // likewise
	if d.pid != s.pid {
		return
	}
	s.ended, u.Wall, s.exit.Status = true, d.at.Sub(s.began), d.status.ExitStatus()
	if d.status.Signaled() {
		s.exit.Signal = unix.SignalName(d.status.Signal())
	}
}

// signal reaches every process of the tree once: a second SIGTERM often means "do not clean up".
func (s *supervisor) signal(sig syscall.Signal) {
	pids := s.tree.pids()
	_ = syscall.Kill(-s.group, sig)
	for _, pid := range pids {
		if group, err := syscall.Getpgid(pid); err == nil && group != s.group {
			_ = syscall.Kill(pid, sig)
		}
	}
}

// kill goes round until no child is left, since a process can fork between a look and its death.
func (s *supervisor) kill() {
	if s.tree == nil {
		s.signal(syscall.SIGKILL) // strays that were not adopted are known only by their group
	}
	giveUp := time.After(killPatience)
	for again := time.Tick(firstLook); ; {
		select {
		case d, more := <-s.deaths:
			if !more {
				return
			}
			s.account(d)
		case <-again:
			s.signal(syscall.SIGKILL)
		case <-giveUp:
			s.exit.Survivors = max(s.tree.alive(), 1)
			return
		}
	}
}
