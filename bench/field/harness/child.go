package harness

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

var (
	roleName = flag.String("role", "", "internal: be this child")
	rolePeer = flag.String("peer", "", "internal: the `address` that the child talks to")
)

// A Role is something that the program does in a child process, so that the cost is not the
// program's own: a database, an upstream server, the load.
type Role struct {
	Name string
	// Run must print one line, such as its address, which Spawn returns. It may block or return:
	// the child lives until its parent exits.
	Run func()
}

// Peer returns, in a child, the address that its parent gave to Spawn.
func Peer() string { return *rolePeer }

// Spawn starts a child in one of the roles given to Start, and returns the first line that it prints.
func Spawn(role, peer string) string {
	cmd := exec.Command(Must(os.Executable()), "-role", role, "-peer", peer, "-fixed="+strconv.FormatBool(Fixed))
	cmd.Stderr = os.Stderr
	stdin := Must(cmd.StdinPipe())
	stdout := Must(cmd.StdoutPipe())
	Check(cmd.Start())
	AtExit(func() {
		stdin.Close()
		_ = cmd.Wait() // a child that fails prints why
	})
	return strings.TrimSpace(Must(bufio.NewReader(stdout).ReadString('\n')))
}

// runChild runs the role that -role names until standard input closes, which it does even if the parent is killed.
func runChild(roles []Role) {
	i := slices.IndexFunc(roles, func(r Role) bool { return r.Name == *roleName })
	if i < 0 {
		Check(fmt.Errorf("the role %q was not given to harness.Start", *roleName))
	}
	// A signal to the whole process group would end the child before it has cleaned up.
	signal.Ignore(os.Interrupt, syscall.SIGTERM)
	go roles[i].Run()
	_, _ = io.Copy(io.Discard, os.Stdin)
	exit(0)
}
