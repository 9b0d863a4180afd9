package experiment

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/gowhy/gowhy/internal/atomicfile"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// withOldProgram returns c with the file old in place of its program. If there is no such
// file, it is made as a copy of the program, so that one command line serves before a
// change and after it. The note, if any, says that the two are still the same.
func withOldProgram(c process.Command, old string) (_ process.Command, note string, err error) {
	if !strings.ContainsRune(old, filepath.Separator) {
		old = "." + string(filepath.Separator) + old
	}
	var program string
	if c.Script == "" {
		program, c.Args = c.Args[0], slices.Concat([]string{old}, c.Args[1:])
	} else if word, at := process.Program(c.Script); word != "" {
		program, c.Script = word, c.Script[:at]+process.Quote(old)+c.Script[at+len(word):]
	} else {
		return c, "", errors.New("--old needs one program and its arguments, not a shell script")
	}
	fromDir := func(path string) string {
		if c.Dir == "" || filepath.IsAbs(path) || !strings.ContainsRune(path, filepath.Separator) {
			return path
		}
		return c.Dir + string(filepath.Separator) + path
	}
	current, err := exec.LookPath(fromDir(program))
	if err != nil {
		return c, "", fmt.Errorf("cannot run %s: %w", program, errors.Unwrap(err))
	}
	if _, err := os.Lstat(fromDir(old)); errors.Is(err, fs.ErrNotExist) {
		note = fmt.Sprintf("%s is now kept as %s. Both sides are that one program, so this shows the noise. Make your change, rebuild, and run the same command again.", program, old)
		return c, note, copyProgram(current, fromDir(old))
	}
	if sum := checksum(current); sum != nil && bytes.Equal(sum, checksum(fromDir(old))) {
		note = fmt.Sprintf("%s and %s are the same program, so this shows the noise. Has it been rebuilt?", program, old)
	}
	return c, note, nil
}

func copyProgram(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return fmt.Errorf("cannot keep the old program: %w", err)
	}
	defer source.Close()
	f, err := atomicfile.Create(to)
	if err != nil {
		return err
	}
	defer f.Discard()
	if _, err = io.Copy(f, source); err == nil {
		err = f.Chmod(0o700)
	}
	if err != nil {
		return fmt.Errorf("cannot keep the old program as %s: %w", to, err)
	}
	return f.Commit()
}

// checksum is nil for a file that cannot be read.
func checksum(path string) []byte {
	f, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		return nil
	}
	return h.Sum(nil)
}
