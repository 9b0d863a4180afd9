package cli

import (
	"os"

	"golang.org/x/sys/windows"
)

// enableColor asks the console to act on escape sequences, which an old one would print instead.
func enableColor(f *os.File) bool {
	var mode uint32
	handle := windows.Handle(f.Fd())
	return windows.GetConsoleMode(handle, &mode) == nil &&
		windows.SetConsoleMode(handle, mode|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING) == nil
}
