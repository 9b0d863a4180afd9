// Command experiment checks compare and tune on real commands. Run it on a quiet Linux machine:
//
//	go run ./bench/experiment winners   how often identical commands get a winner, and what change is found
//	go run ./bench/experiment tune      tune against a sweep of every worker count
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"

	"github.com/gowhy/gowhy/internal/experiment"
)

var (
	repeats = flag.Int("n", 0, "how many experiments of each kind (default 100 for winners, 5 for tune)")
	jobs    = flag.Int("jobs", 600, "how many jobs tune's pool does in a run")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	bench := map[string]func(context.Context, string) error{"winners": winners, "tune": tuning}[flag.Arg(0)]
	if bench == nil {
		return fmt.Errorf("usage: %s [-n N] [-jobs N] winners|tune", os.Args[0])
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	dir, err := os.MkdirTemp("", "gowhy-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if out, err := exec.Command("go", "build", "-o", dir, "./bench/experiment/testdata/subject").CombinedOutput(); err != nil {
		return fmt.Errorf("cannot build the subject; run this in the checkout's root: %w\n%s", err, out)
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
