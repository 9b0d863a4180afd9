package trigger

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/gowhy/gowhy/internal/atomicfile"
	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/units"
)

// DefaultFolderBytes is some hundreds of captures with a trace, or thousands without.
const DefaultFolderBytes = 1e9

const extension = ".gowhy"

// A Folder takes captures up to a size. It never deletes or replaces one.
type Folder struct {
	Path string
	// MaxBytes bounds all the captures in it, so also those of an earlier run; 0 for no limit.
	MaxBytes int64
}

// Prepare makes the folder, and reports what would keep a capture from being saved.
func (f Folder) Prepare() error {
	if err := os.MkdirAll(f.Path, 0o777); err != nil {
		return fmt.Errorf("cannot make the folder for captures: %w", err)
	}
	file, err := atomicfile.Create(filepath.Join(f.Path, "capture"+extension))
	if err != nil {
		return err
	}
	file.Discard()
	return f.checkRoom(1)
}

func (f Folder) checkRoom(size int64) error {
	entries, err := os.ReadDir(f.Path)
	if err != nil || f.MaxBytes == 0 {
		return err
	}
	var used int64
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && info.Mode().IsRegular() && strings.HasSuffix(entry.Name(), extension) {
			used += info.Size()
		}
	}
	if used+size > f.MaxBytes {
		return fmt.Errorf("%s has no room for another capture: it holds %s of them, and --max-size is %s; delete some, or raise it",
			f.Path, units.Bytes(float64(used)), units.Bytes(float64(f.MaxBytes)))
	}
	return nil
}

// Save writes a capture under the name of its process and its time.
func (f Folder) Save(c *capture.Capture) (path string, size int64, err error) {
	if err := os.MkdirAll(f.Path, 0o777); err != nil { // it may have been cleared away during the wait
		return "", 0, err
	}
	path = f.freeName(c)
	file, err := atomicfile.Create(path)
	if err != nil {
		return "", 0, err
	}
	defer file.Discard()
	out := bufio.NewWriter(file)
	err = cmp.Or(c.Write(out), out.Flush())
	info, statErr := file.Stat()
	if err = errors.Join(err, statErr); err != nil {
		return "", 0, fmt.Errorf("cannot write %s: %w", path, err)
	}
	if err := f.checkRoom(info.Size()); err != nil {
		return "", 0, fmt.Errorf("a capture of %s was not saved: %w", units.Bytes(float64(info.Size())), err)
	}
	giveToOwnerOf(f.Path, file.File)
	return path, info.Size(), file.Commit()
}

var unsafeInName = regexp.MustCompile(`[^\w.-]+`)

// freeName has the pid in it, so that two triggers can share a folder.
func (f Folder) freeName(c *capture.Capture) string {
	const maxName = 64
	name := strings.TrimLeft(unsafeInName.ReplaceAllString(c.Process.Name, "_"), ".-") // the target chooses it
	name = cmp.Or(name[:min(len(name), maxName)], "capture") + "-" + c.Start.UTC().Format("20060102T150405Z")
	if c.Process.PID != 0 {
		name += fmt.Sprint("-", c.Process.PID)
	}
	path := filepath.Join(f.Path, name+extension)
	for n := 2; ; n++ {
		if _, err := os.Lstat(path); err != nil {
			return path
		}
		path = filepath.Join(f.Path, fmt.Sprintf("%s.%d%s", name, n, extension))
	}
}
