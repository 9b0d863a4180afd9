//go:build !linux

package demo

import "errors"

func longSyscalls(bool) error { return errors.New("this demo needs Linux") }
