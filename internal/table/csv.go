package table

import (
	"bytes"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/pidinfo"
)

// csvHeader is the same whatever the options; a cell that was not asked for or
// is unknown stays empty. tid is empty in the row of a process.
const csvHeader = "time,pid,tid,ppid,name,state,priority,cpu_percent,user_percent,system_percent,rss_bytes,pss_bytes,command"

// formulaStarts are the characters that make a spreadsheet evaluate a cell.
const formulaStarts = "=+-@＝＋－＠"

func (pr *Printer) printCSV(s *pidinfo.Sample, rows []row) {
	if !pr.started {
		pr.buf = append(pr.buf, csvHeader...)
		pr.endCSVRow(s, true)
	}
	for _, r := range rows {
		b := pr.appendTaskCSV(pr.buf, r.Process, nil)
		b = strconv.AppendUint(append(b, ','), r.RSS, 10)
		b = append(appendPSS(append(b, ','), r.Process, ""), ',')
		if pr.opt.Args {
			pr.scratch = appendArgs(pr.scratch[:0], r.Args)
			b = AppendCell(b, pr.scratch)
		}
		pr.buf = b
		pr.endCSVRow(s, false)
		for _, t := range pr.order.threadsOf(r.Process, &pr.opt) {
			pr.buf = append(pr.appendTaskCSV(pr.buf, r.Process, t), ",,,"...)
			pr.endCSVRow(s, false)
		}
	}
}

func (pr *Printer) endCSVRow(s *pidinfo.Sample, header bool) {
	if s.System != nil {
		pr.buf = appendSystemCSV(pr.buf, s.System, header)
	}
	pr.buf = append(pr.buf, '\n')
	pr.flushIfFull()
}

// appendTaskCSV appends the cells up to the memory for p, or for its thread t.
func (pr *Printer) appendTaskCSV(b []byte, p *pidinfo.Process, t *pidinfo.Task) []byte {
	b = append(appendInt(append(append(b, pr.stamp...), ','), p.ID, 0), ',')
	if t == nil {
		t = &p.Task
	} else {
		b = appendInt(b, t.ID, 0)
	}
	b = appendInt(append(b, ','), p.PPID, 0)
	pr.scratch = safetext.Append(pr.scratch[:0], t.Name)
	b = AppendCell(append(b, ','), pr.scratch)
	b = appendInt(append(b, ',', stateLetter(t.State), ','), t.Priority, 0)
	b = appendPercent(append(b, ','), t, t.Recent.CPU, 0, "")
	b = appendPercent(append(b, ','), t, t.Recent.User, pidinfo.FieldCPUSplit, "")
	return appendPercent(append(b, ','), t, t.Recent.System, pidinfo.FieldCPUSplit, "")
}

// AppendCell appends text that is safe already for a terminal. What would be a
// formula gets an apostrophe, also after a semicolon, where the spreadsheets of
// many countries start a cell regardless of quotes.
func AppendCell(b, text []byte) []byte {
	quoted := bytes.ContainsAny(text, `",;`)
	if quoted {
		b = append(b, '"')
	}
	for i, c := range text {
		if (i == 0 || text[i-1] == ';') && isFormula(text[i:]) {
			b = append(b, '\'')
		}
		if c == '"' {
			b = append(b, '"')
		}
		b = append(b, c)
	}
	if quoted {
		b = append(b, '"')
	}
	return b
}

func isFormula(text []byte) bool {
	first, _ := utf8.DecodeRune(bytes.TrimLeftFunc(text, func(r rune) bool { return r == '"' || unicode.IsSpace(r) }))
	return strings.ContainsRune(formulaStarts, first)
}
