// Command experiment checks compare and tune on real commands. Run it on a quiet Linux machine:
//
//	go run ./bench/experiment winners   how often identical commands get a winner, and what change is found
//	go run ./bench/experiment tune      tune against a sweep of every worker count
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"

	"github.com/gowhy/gowhy/bench/internal/measure"
	"github.com/gowhy/gowhy/internal/experiment"
)

var (
	repeats = flag.Int("n", 0, "how many experiments of each kind (default 100 for winners, 5 for tune)")
	jobs    = flag.Int("jobs", 600, "how many jobs tune's pool does in a run")
)

func main() { measure.Main("experiment", run) }

func run(dir string) error {
	bench := map[string]func(context.Context, string) error{"winners": winners, "tune": tuning}[flag.Arg(0)]
	if bench == nil {
		return fmt.Errorf("usage: %s [-n N] [-jobs N] winners|tune", os.Args[0])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := measure.Build(dir, "./bench/experiment/testdata/subject"); err != nil {
		return err
	}
	watch := experiment.WatchMachine()
	if err := bench(ctx, filepath.Join(dir, "subject")); err != nil {
		return err
	}
	machine := watch()
	fmt.Println("On", machine)
	for _, warning := range machine.Warnings() {
		fmt.Println(warning)
	}
	return nil
}
