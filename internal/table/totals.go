package table

import (
	"fmt"
	"time"
)

// Totals is what a command and all its descendants used.
type Totals struct {
	End          time.Time
	ExitStatus   int
	Wall         time.Duration
	User, System time.Duration

	// PeakRSS is the highest sum of the processes' RSS in any sample, in bytes.
	// It is zero if the command ended before a sample saw it.
	PeakRSS uint64
}

// PrintTotals ends a run. In JSON its line has the shape of a sample without
// processes, so that readers of samples need no special case. CSV has no place
// for totals, and gets the text form.
func (pr *Printer) PrintTotals(t Totals) error {
	if pr.opt.Format == JSON {
		pr.buf = t.appendJSON(pr.buf)
	} else {
		pr.buf = t.appendText(pr.buf, &pr.opt)
	}
	return pr.flush()
}

func (t *Totals) appendJSON(b []byte) []byte {
	b = appendTime(append(b, `{"schema":1,"time":"`...), t.End)
	b = appendInt(append(b, `","processes":[],"totals":{"exit_status":`...), t.ExitStatus, 0)
	b = appendSeconds(append(b, `,"wall_seconds":`...), t.Wall)
	b = appendSeconds(append(b, `,"cpu_seconds":`...), t.User+t.System)
	b = appendSeconds(append(b, `,"user_seconds":`...), t.User)
	b = appendSeconds(append(b, `,"system_seconds":`...), t.System)
	if t.PeakRSS == 0 {
		return append(b, `,"peak_rss_bytes":null}}`+"\n"...)
	}
	return fmt.Appendf(b, `,"peak_rss_bytes":%d}}`+"\n", t.PeakRSS)
}

func (t *Totals) appendText(b []byte, opt *Options) []byte {
	peak := "not sampled"
	if t.PeakRSS > 0 && opt.MB {
		peak = fmt.Sprint(opt.inUnits(t.PeakRSS), " MB")
	} else if t.PeakRSS > 0 {
		peak = fmt.Sprint(opt.inUnits(t.PeakRSS), " KB")
	}
	cpu := t.User + t.System
	return fmt.Appendf(b, "total: wall %.3f s, CPU %.3f s (user %.3f s, system %.3f s, %.1f%% of a CPU), peak RSS %s, exit status %d\n",
		t.Wall.Seconds(), cpu.Seconds(), t.User.Seconds(), t.System.Seconds(),
		100*cpu.Seconds()/max(t.Wall, 1).Seconds(), peak, t.ExitStatus)
}
