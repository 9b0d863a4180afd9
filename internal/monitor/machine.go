package monitor

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/secrets"
)

const (
	// infoTimeout keeps a command that never ends, such as top, from holding up the recording.
	infoTimeout = 10 * time.Second

	// maxInfoOutput holds a kernel log, or a list of all packages.
	maxInfoOutput = 256 << 10
)

// A kernel is what the running kernel says of itself. Zero values are unknown.
type kernel struct {
	host, uname, bootID string
	boot                recording.Time
	cpus                int
}

// cpuFacts are the lines of /proc/cpuinfo that name a CPU, on x86, Arm, MIPS, POWER and RISC-V.
var cpuFacts = []string{
	"vendor_id", "cpu family", "model", "model name", "cache size", "CPU implementer", "CPU architecture", "CPU part",
	"Hardware", "Model", "system type", "machine", "cpu model", "cpu", "platform", "isa", "uarch",
}

// describeMachine sets the text that a recording holds about the machine, and runs the -info commands for it.
func (r *recordConfig) describeMachine() {
	if !r.wanted() {
		return
	}
	k := readKernel()
	var text strings.Builder
	fmt.Fprintf(&text, "Kernel: %s\nCPUs: %d\n", k.uname, k.cpus)
	for _, fact := range describeCPUs() {
		fmt.Fprintln(&text, fact)
	}
	for _, command := range r.commands {
		fmt.Fprintf(&text, "\n$ %s\n", secrets.Line(command))
		output, err := runInfo(command)
		for line := range strings.Lines(output) {
			fmt.Fprintln(&text, secrets.Line(strings.TrimSuffix(line, "\n")))
		}
		if err != nil {
			fmt.Fprintf(&text, "[%v]\n", err)
			note(os.Stderr, "-info %q: %v", secrets.Line(command), err)
		}
	}
	r.info = text.String()
}

// describeCPUs gives each fact once, however many CPUs share it.
func describeCPUs() (facts []string) {
	file, err := os.Open("/proc/cpuinfo")
	if err != nil {
		return nil
	}
	defer file.Close()
	for lines := bufio.NewScanner(file); lines.Scan(); {
		key, value, _ := strings.Cut(lines.Text(), ":")
		key = strings.TrimSpace(key)
		if fact := key + ":" + value; slices.Contains(cpuFacts, key) && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	return facts
}

// runInfo returns what a shell command prints, on either output.
func runInfo(command string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), infoTimeout)
	defer cancel()
	output := &boundedText{full: cancel}
	cmd := shellCommand(ctx, command)
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = output, output, time.Second
	err := cmd.Run()
	switch {
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("stopped after %v", infoTimeout)
	case ctx.Err() != nil:
		err = fmt.Errorf("stopped after %d KB of output", maxInfoOutput>>10)
	}
	return string(output.text), err
}

// A boundedText keeps the start of what is written to it.
type boundedText struct {
	text []byte
	full func()
}

func (b *boundedText) Write(p []byte) (int, error) {
	room := maxInfoOutput - len(b.text)
	if b.text = append(b.text, p[:min(len(p), room)]...); len(p) > room {
		b.full()
	}
	return len(p), nil
}
