package cli

import (
	"bufio"
	"fmt"
	"io"
	"os"

	"github.com/gowhy/gowhy/internal/atomicfile"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/units"
)

// checkOutput reports a bad destination before the target has paid for a profile. It must be none of the inputs.
func checkOutput(path string, inputs ...string) error {
	if path == "-" {
		return nil
	}
	info, err := os.Stat(path)
	if err == nil && !info.IsDir() && !info.Mode().IsRegular() {
		return nil // opening and closing a pipe would end its reader
	}
	for _, input := range inputs {
		if other, err := os.Stat(input); err == nil && os.SameFile(info, other) && !info.IsDir() {
			return fmt.Errorf("%s is an input, which the output would replace; give another name", path)
		}
	}
	f, err := atomicfile.Create(path)
	if err == nil {
		f.Discard()
	}
	return err
}

// writeOutput fills a file whole or not at all. The path - is standard output.
func writeOutput(path string, write func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		out := bufio.NewWriter(w)
		if err := write(out); err != nil {
			return err
		}
		return out.Flush()
	}
	if path == "-" {
		return buffered(os.Stdout)
	}
	_, stop := interruptible() // Ctrl-C must not leave the temporary file behind
	defer stop()
	f, err := atomicfile.Create(path)
	if err != nil {
		return err
	}
	defer f.Discard()
	if err := buffered(f); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err := f.Commit(); err != nil {
		return err
	}
	if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
		fmt.Fprintf(os.Stderr, "Saved %s (%s).\n", safetext.String(path), units.Bytes(float64(info.Size())))
	}
	return nil
}
