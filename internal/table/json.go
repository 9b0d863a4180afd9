package table

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/pidinfo"
)

// The names of these fields are a contract: add to them, but rename none.

func (pr *Printer) printJSON(s *pidinfo.Sample, rows []row) {
	b := append(append(append(pr.buf, `{"schema":1,"time":"`...), pr.stamp...), '"')
	b = appendSeconds(append(b, `,"interval_seconds":`...), s.Interval)
	b = appendSeconds(append(b, `,"total_cpu_seconds":`...), s.TotalCPU)
	b = strconv.AppendBool(append(b, `,"partial":`...), s.Partial)
	if s.System != nil {
		b = appendSystemJSON(b, s.System)
	}
	pr.buf = append(b, `,"processes":[`...)
	for i, r := range rows {
		pr.buf = append(pr.appendProcessJSON(comma(pr.buf, i), r.Process), `,"threads":[`...)
		for j, t := range pr.order.threadsOf(r.Process, &pr.opt) {
			b := appendInt(append(comma(pr.buf, j), `{"tid":`...), t.ID, 0)
			b = appendTaskJSON(b, t, pr.opt.DetailCPU)
			b = appendPercent(append(b, `,"wait_percent":`...), t, t.Recent.RunQueueWait, pidinfo.FieldRunQueueWait, "null")
			pr.buf = append(b, '}')
			pr.flushIfFull()
		}
		pr.buf = append(pr.buf, "]}"...)
		pr.flushIfFull()
	}
	pr.buf = append(pr.buf, "]}\n"...)
}

func (pr *Printer) appendProcessJSON(b []byte, p *pidinfo.Process) []byte {
	b = appendInt(append(b, `{"pid":`...), p.ID, 0)
	b = appendInt(append(b, `,"ppid":`...), p.PPID, 0)
	b = appendTaskJSON(b, &p.Task, true)
	b = appendSeconds(append(b, `,"cpu_seconds":`...), p.Total.CPU)
	b = appendSeconds(append(b, `,"children_cpu_seconds":`...), p.ChildrenCPU)
	b = appendSeconds(append(b, `,"start_seconds":`...), p.Started)
	b = strconv.AppendUint(append(b, `,"rss_bytes":`...), p.RSS, 10)
	if pr.opt.PSS {
		b = appendPSS(append(b, `,"pss_bytes":`...), p, "null")
	}
	b = appendInt(append(b, `,"num_threads":`...), p.NumThreads, 0)
	if !pr.opt.Args {
		return b
	}
	if !p.Known.Has(pidinfo.FieldArgs) {
		return append(b, `,"args":null`...)
	}
	b = append(b, `,"args":[`...)
	for i, arg := range p.Args {
		b = appendJSONString(comma(b, i), arg)
	}
	return append(b, ']')
}

func appendTaskJSON(b []byte, t *pidinfo.Task, split bool) []byte {
	b = appendJSONString(append(b, `,"name":`...), t.Name)
	b = append(append(b, `,"state":"`...), stateLetter(t.State), '"')
	b = appendInt(append(b, `,"priority":`...), t.Priority, 0)
	b = appendPercent(append(b, `,"cpu_percent":`...), t, t.Recent.CPU, 0, "")
	if split {
		b = appendPercent(append(b, `,"user_percent":`...), t, t.Recent.User, pidinfo.FieldCPUSplit, "null")
		b = appendPercent(append(b, `,"system_percent":`...), t, t.Recent.System, pidinfo.FieldCPUSplit, "null")
	}
	return b
}

// appendPercent appends d as a share of t's interval, or unknown if t lacks field.
func appendPercent(b []byte, t *pidinfo.Task, d time.Duration, field pidinfo.Fields, unknown string) []byte {
	if !t.Known.Has(field) {
		return append(b, unknown...)
	}
	return appendTrimmed(b, t.Percent(d), percentPlaces)
}

func appendPSS(b []byte, p *pidinfo.Process, unknown string) []byte {
	if !p.Known.Has(pidinfo.FieldPSS) {
		return append(b, unknown...)
	}
	return strconv.AppendUint(b, p.PSS, 10)
}

// comma separates the i'th element of a list from the one before.
func comma(b []byte, i int) []byte {
	if i > 0 {
		return append(b, ',')
	}
	return b
}

// appendJSONString decodes to s itself, with U+FFFD for each byte that is not
// UTF-8. It escapes more than JSON requires, so that the line is also safe on a
// terminal.
func appendJSONString(b []byte, s string) []byte {
	const hex = "0123456789abcdef"
	b = append(b, '"')
	for _, r := range s {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case ' ' <= r && r <= '~':
			b = append(b, byte(r))
		case safetext.Disturbs(r):
			b = append(b, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}
