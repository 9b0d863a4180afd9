//go:build !linux

package symbols

import "errors"

var errNeedsLinux = errors.New("reading a running process needs Linux")

type processFiles struct{}

func openProcessFiles(int) (*processFiles, error) { return nil, errNeedsLinux }

func (*processFiles) mappings() ([]*mapping, *mapping, error) { return nil, nil, errNeedsLinux }

func (*processFiles) close() error { return nil }
