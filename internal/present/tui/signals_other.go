//go:build !unix

package tui

import "os"

var endingSignals = []os.Signal{os.Interrupt}

func notifyContinued(chan<- os.Signal) {}

func stopJob(<-chan os.Signal) {}
