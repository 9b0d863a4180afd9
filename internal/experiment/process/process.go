// Package process runs one command, accounts for its whole tree, and leaves none of it behind.
//
// Each command gets a supervisor: this same binary, started again under another name. The
// supervisor holds the stopwatch, adopts the command's orphans so that their CPU time is
// counted, and kills the tree when its pipe to the caller closes, which happens however
// the caller dies. Importing the package is enough to make a binary act as one.
package process

import (
	"fmt"
	"time"
)

// A Command is a program and the conditions that it runs under.
type Command struct {
	// Script is a line for /bin/sh. If it is empty, Args is run as it stands.
	Script string
	Args   []string

	Dir string
	// Env changes the caller's environment: NAME=VALUE sets a variable, and NAME removes it.
	Env  []string
	CPUs []int // that it may run on; nil for the caller's
	Nice int   // added to the caller's
}

// Usage is what a command's tree has used, without the start-up of the shell that ran it.
type Usage struct {
	// Wall ends when the command's first process does.
	Wall time.Duration
	// User and System add up to CPU, but the kernel tells them apart only by sampling.
	CPU, User, System time.Duration
	Switches          int64

	// PeakRSS is that of the tree's largest process, in bytes. The kernel carries a peak
	// across exec, so it is never below RSSFloor, the size of what launched the command.
	PeakRSS, RSSFloor int64
	// Threads is the most that were seen at once; 0 if the tree was never seen.
	Threads int
}

// An Exit is how a command ended.
type Exit struct {
	Usage
	Status int
	Signal string // that killed it, if one did
	// Stopped says that it ended because of Stop or Kill.
	Stopped bool
	// Strays counts the processes that outlived the first one by themselves.
	Strays int
	// Survivors counts those that could not be killed, such as another user's.
	Survivors int
}

// Failure says why a command that ended by itself has failed, or is empty.
func (e Exit) Failure() string {
	switch {
	case e.Signal != "":
		return "was ended by the signal " + e.Signal
	case e.Status != 0:
		return fmt.Sprintf("exited with status %d", e.Status)
	}
	return ""
}

// A Reading is what a tree has used so far.
type Reading struct {
	Known             bool // false where there is no /proc
	TotalOnly         bool // nothing but CPU is known
	CPU, User, System time.Duration
	Switches          int64
}

// Since returns what was used after an earlier reading.
func (r Reading) Since(earlier Reading) Reading {
	// A thread that exits takes its count of switches with it.
	return Reading{
		Known: r.Known && earlier.Known, TotalOnly: r.TotalOnly, Switches: max(r.Switches-earlier.Switches, 0),
		CPU: max(r.CPU-earlier.CPU, 0), User: max(r.User-earlier.User, 0), System: max(r.System-earlier.System, 0),
	}
}

// supervisorName is the supervisor's first argument, by which it knows its role.
const supervisorName = "gowhy-supervisor"

// A request goes to the supervisor, after the Command. Closing the pipe is the third: kill.
type request int

const (
	read request = iota + 1
	stop
)

// A reply comes from the supervisor: first PID or Error, then a Reading for each read, and last the Exit.
type reply struct {
	PID     int
	Error   string
	Reading *Reading
	Exit    *Exit
}
