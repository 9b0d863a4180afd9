package tui

import (
	"fmt"

	"github.com/gowhy/gowhy/internal/units"
)

func (v *view) helpText() []line {
	entry := func(name, meaning string) line { return text(accent, fmt.Sprintf("  %-14s", name)).add(plain, meaning) }
	return []line{
		v.ruled(text(strong, "Keys")),
		entry("d", "diagnose the selected process: watch it for "+units.Duration(v.Window)+", then report"),
		entry("v", "in a diagnosis, show or hide the runtime's counters"),
		entry("Up Down j k", "select; the cursor then stays with that process, until Home"),
		entry("/", "search by name, command line, user or pid; Esc clears"),
		entry("t", "tree; Left folds a branch into its sum, Right unfolds it"),
		entry("Enter, H", "threads of the selected process, or of all"),
		entry("g", "Go programs only"),
		entry("K", "idle kernel threads too"),
		entry("c m T n N", "sort by CPU, memory, time, name or pid"),
		entry("< > r", "sort by the next column, or reverse; a click does it too"),
		entry("i", "hide or show the details below the table"),
		entry("Space", "pause"),
		entry("q", "quit"),
		nil,
		v.ruled(text(strong, "Columns")),
		entry("S", "R running, S sleeping, D waiting for a disk, T stopped, Z exited"),
		entry("CPU%", "100 is one CPU kept busy"),
		entry("HISTORY", "CPU in the last samples; a full bar is one CPU, or the peak"),
		entry("WAIT%", "ready to run but without a CPU: crowded out, or throttled"),
		entry("MEMORY", "resident set"),
		entry("DISK/s", "read from and written to block devices"),
		entry("THR, TIME", "threads, and CPU time since the start"),
		entry("GO", "the release that built a Go program"),
		entry("PROCS", "GOMAXPROCS"),
		entry("GOROUT", "goroutines, with the runtime's own"),
		entry("GC/s, HEAP", "GC cycles a second, and the heap in use"),
		entry("?", "cannot be read; the details say why"),
	}
}
