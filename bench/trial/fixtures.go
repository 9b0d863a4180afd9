package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/gowhy/gowhy/internal/capture"
)

const (
	fixtureDir = "internal/diagnose/testdata"
	// Besides the demos, the tests read the programs with several faults, and this one.
	tinyHeap = "gc-pressure-d"
)

// recordFixtures stores a small capture of each demo for the rule tests, beside a file that
// says what to expect of it. The lines are written down now, since the source moves on.
func (b bench) recordFixtures(programs []program) error {
	if os.Getpid() != 1 {
		return errors.New("build this program, and run it under: unshare --pid --fork --mount-proc")
	}
	for _, p := range programs {
		if p.demo == "" && len(p.faults) < 2 && p.name != tinyHeap {
			continue
		}
		file := filepath.Join(b.work, "fixture.gowhy")
		if err := b.record(p, file, "--trace-limit", "60kB"); err != nil {
			return err
		}
		name := filepath.Join(fixtureDir, strings.TrimPrefix(p.name, "demo."))
		if b.route == byPid {
			name = filepath.Join(fixtureDir, b.route, filepath.Base(name))
		}
		var wants []string
		for _, f := range p.faults {
			wants = append(wants, strings.Join(append([]string{f.rule}, f.lines...), " "))
		}
		want := cmp.Or(strings.Join(wants, "\n"), "healthy")
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), packFixture(file, name+".gowhy.gz"), os.WriteFile(name+".want", []byte(want+"\n"), 0o644)); err != nil {
			return fmt.Errorf("%s: %w", p.name, err)
		}
	}
	return nil
}

// packFixture compresses a capture, less what identifies the machine.
func packFixture(from, to string) error {
	data, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	c, err := capture.Read(io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	if err != nil {
		return err
	}
	defer c.Close()
	c.Process.Host, c.Process.BootID, c.Launch = "", "", nil
	var packed bytes.Buffer
	zw, _ := gzip.NewWriterLevel(&packed, gzip.BestCompression) // the level is valid
	if err := errors.Join(c.Write(zw), zw.Close()); err != nil {
		return err
	}
	return os.WriteFile(to, packed.Bytes(), 0o644)
}
