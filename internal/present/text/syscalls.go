package text

import (
	"fmt"
	"io"

	"github.com/gowhy/gowhy/internal/collect/syscalls"
	"github.com/gowhy/gowhy/internal/units"
)

// Syscalls writes a table of system calls with their counts and rates.
func Syscalls(w io.Writer, r *syscalls.Report, style Style) error {
	p := newPage(style)
	p.paint(bold, r.Process)
	p.paint(plain, fmt.Sprintf(" (pid %d), %s", r.PID, units.Duration(r.Window)))
	if r.Exited {
		p.paint(plain, ", until it exited")
	}
	p.blank()
	if r.Total == 0 {
		p.line(plain, "", 0, plain, "It began no system call. A call that was already waiting is not counted.")
		return p.flush(w)
	}

	const nameHeading = "SYSTEM CALL"
	nameWidth := len(nameHeading)
	for _, c := range r.Calls {
		nameWidth = max(nameWidth, len(c.Name))
	}
	countWidth := max(len("CALLS"), len(units.Count(int64(r.Total))))
	row := func(c color, name, count, rate, share string) {
		p.line(plain, "", 0, c, fmt.Sprintf("%-*s  %*s  %11s  %6s", nameWidth, name, countWidth, count, rate, share))
	}
	figures := func(c color, name string, n uint64) {
		row(c, name, units.Count(int64(n)), units.About(r.PerSecond(n)), units.Percent(float64(n)/float64(r.Total)))
	}
	p.blank()
	row(faint, nameHeading, "CALLS", "PER SECOND", "SHARE")
	for _, c := range r.Calls {
		figures(plain, c.Name, c.Count)
	}
	figures(bold, "total", r.Total)
	return p.flush(w)
}
