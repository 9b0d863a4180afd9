// Package atomicfile writes a file so that its name never refers to half of it.
package atomicfile

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// A File collects bytes under a temporary name beside its destination.
// It is readable by its owner only, since what gowhy writes describes a private program.
type File struct {
	*os.File
	path    string // the destination; empty when writing straight to a device or pipe
	settled bool
}

// Create starts a file that Commit will move to path. Calling it before long work
// reports an unwritable destination while nothing has been spent.
func Create(path string) (*File, error) {
	if real, err := filepath.EvalSymlinks(path); err == nil {
		path = real
	}
	info, err := os.Stat(path)
	switch {
	case err == nil && info.IsDir():
		return nil, fmt.Errorf("cannot write %s: it is a folder; give a file name", path)
	case err == nil && !info.Mode().IsRegular():
		// A rename would replace the device or pipe itself.
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return nil, writeError(path, err)
		}
		return &File{File: f}, nil
	}
	f, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return nil, writeError(path, err)
	}
	return &File{File: f, path: path}, nil
}

// Commit makes the bytes durable and gives them their name.
func (f *File) Commit() error {
	if f.path == "" {
		f.settled = true
		return f.Close()
	}
	err := errors.Join(f.Sync(), f.Close())
	if err == nil {
		err = os.Rename(f.Name(), f.path)
	}
	if err != nil {
		return writeError(f.path, err)
	}
	f.settled = true
	return nil
}

// Discard removes the temporary file. After Commit it does nothing, so it can be deferred.
func (f *File) Discard() {
	if f.settled {
		return
	}
	f.settled = true
	_ = f.Close()
	if f.path != "" {
		_ = os.Remove(f.Name())
	}
}

// writeError names the destination rather than the temporary file.
func writeError(path string, err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		err = pe.Err
	}
	return fmt.Errorf("cannot write %s: %w", path, err)
}
