// Package measure is what the benchmarks share: building their programs, and reading what those cost.
package measure

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
)

// Main parses the flags and calls run with a temporary folder. It exits with 1 on an error.
func Main(name string, run func(dir string) error) {
	log.SetFlags(0)
	flag.Parse()
	dir, err := os.MkdirTemp("", "gowhy-bench-")
	if err == nil {
		err = errors.Join(run(dir), os.RemoveAll(dir))
	}
	if err != nil {
		log.Fatal(name, ": ", err)
	}
}

// Build runs go build, with output as its -o.
func Build(output string, args ...string) error {
	if out, err := exec.Command("go", append([]string{"build", "-trimpath", "-o", output}, args...)...).CombinedOutput(); err != nil {
		return fmt.Errorf("building %s, which needs the checkout's root as the current folder: %w\n%s", args, err, out)
	}
	return nil
}

// GoTool returns the path of a standard tool. It is run directly, so that building it and the go command are not counted.
func GoTool(name string) (string, error) {
	path, err := exec.Command("go", "tool", "-n", name).Output()
	if err != nil {
		return "", fmt.Errorf("finding go tool %s: %w", name, err)
	}
	return strings.TrimSpace(string(path)), nil
}

// ServedAt reads the address from the output of gowhy serve.
func ServedAt(out *bufio.Reader) (string, error) {
	line, err := out.ReadString('\n')
	if err != nil {
		return "", fmt.Errorf("gowhy serve printed no address: %w", err)
	}
	return strings.TrimSpace(line[strings.LastIndex(line, " "):]), nil
}

// StatusMB reads a size in /proc/PID/status.
func StatusMB(pid int, key string) (float64, error) {
	status, err := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/status")
	if err != nil {
		return 0, err
	}
	_, rest, _ := strings.Cut(string(status), key+":")
	var kb float64
	_, err = fmt.Sscan(rest, &kb)
	return kb * 1024 / 1e6, err
}

// Median returns the middle value, or the upper of two.
func Median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
