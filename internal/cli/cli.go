// Package cli is gowhy's command line: flags and wiring, one file per command.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gowhy/gowhy/internal/safetext"
)

// The exit statuses, which scripts rely on.
const (
	exitDone      = 0
	exitFailed    = 1
	exitUsage     = 2
	exitThreshold = 3
)

// errThreshold ends a command whose report, already printed, reached --fail-on.
var errThreshold = errors.New("a --fail-on threshold was reached")

// A failure is an error met while doing what was asked. Any other error is wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// failed marks err, which may be nil, as a failure.
func failed(err error) error {
	if err == nil {
		return nil
	}
	return failure{err}
}

// commands make the subcommands. A command's file adds its own.
var commands = []func() *cobra.Command{diagnoseCommand, captureCommand, demoCommand}

// Main runs gowhy and returns its exit status.
func Main(args []string) int {
	root := &cobra.Command{
		Use:           "gowhy",
		Short:         "gowhy tells why a Go program burns CPU or runs slow, and shows the line",
		Example:       "  gowhy demo\n  gowhy diagnose localhost:6060",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, command := range commands {
		root.AddCommand(command())
	}
	root.SetArgs(args)
	cmd, err := root.ExecuteC()
	switch {
	case err == nil:
		return exitDone
	case errors.Is(err, errThreshold):
		return exitThreshold
	}
	for line := range strings.SplitSeq(strings.TrimSpace(err.Error()), "\n") {
		if line = strings.TrimSpace(line); line != "" {
			fmt.Fprintln(os.Stderr, "gowhy:", safetext.String(line))
		}
	}
	if _, ok := errors.AsType[failure](err); ok {
		return exitFailed
	}
	fmt.Fprintf(os.Stderr, "Run '%s --help' for usage.\n", cmd.CommandPath())
	return exitUsage
}

// interruptible returns a context that Ctrl-C ends. Each stage of a command takes its own,
// so that cutting one short still lets the next report on it. A second Ctrl-C within
// one stage kills the process.
func interruptible() (context.Context, context.CancelFunc) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}
