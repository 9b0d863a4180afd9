package table

import (
	"strconv"

	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/pidinfo"
)

// The least widths of the columns, which scripts that cut them rely on.
const (
	pidWidth      = 5
	priorityWidth = 4
	cpuWidth      = 7
	memoryWidth   = 8
)

// columns holds the widths that grow with their figures.
type columns struct{ pid, cpu, memory int }

func (pr *Printer) measure(rows []row) columns {
	var id int
	var cpu float64
	var memory uint64
	for _, r := range rows {
		id = max(id, r.ID)
		if n := len(r.Threads); n > 1 && !pr.opt.NoThreads {
			id = max(id, r.Threads[n-1].ID)
		}
		if r.Recent.CPU > 0 {
			cpu = max(cpu, r.Percent(r.Recent.CPU))
		}
		bytes, _ := pr.opt.memory(r.Process)
		memory = max(memory, bytes)
	}
	return columns{
		pid:    max(pidWidth, digits(uint64(id))),
		cpu:    max(cpuWidth, digits(uint64(cpu*100+0.5))+1),
		memory: max(memoryWidth, digits(pr.opt.inUnits(memory))),
	}
}

func (opt *Options) inUnits(bytes uint64) uint64 {
	if opt.MB {
		return bytes >> 20
	}
	return bytes >> 10
}

func (pr *Printer) printText(s *pidinfo.Sample, rows []row) {
	if s.System != nil {
		pr.buf = pr.appendSystemText(pr.buf, s.System)
	}
	pr.columns = pr.measure(rows)
	pr.buf = pr.appendHeader(pr.buf)
	pr.prefix = pr.prefix[:0]
	var depth int32 // of the rows that pr.prefix is for, less one
	for _, r := range rows {
		b := pr.appendFigures(appendInt(pr.buf, r.ID, pr.columns.pid), &r.Task, r.Process)
		for ; depth > max(r.depth-1, 0); depth-- {
			pr.prefix = dropLevel(pr.prefix)
		}
		if r.depth > 0 {
			branch, below := "├─ ", "│  "
			if r.last {
				branch, below = "└─ ", "   "
			}
			b = append(append(b, pr.prefix...), branch...)
			pr.prefix = append(pr.prefix, below...)
			depth++
		}
		pr.buf = append(pr.appendCommand(b, r.Process), '\n')
		// A lone thread would only repeat its process's row.
		if len(r.Threads) > 1 {
			pr.printThreads(r)
		}
		pr.flushIfFull()
	}
}

// dropLevel removes a prefix's last three columns.
func dropLevel(prefix []byte) []byte {
	if prefix[len(prefix)-3] == ' ' {
		return prefix[:len(prefix)-len("   ")]
	}
	return prefix[:len(prefix)-len("│  ")]
}

func (pr *Printer) appendHeader(b []byte) []byte {
	b = appendRight(b, "PID", pr.columns.pid)
	b = appendRight(b, "PRIO", 1+priorityWidth)
	if pr.opt.DetailCPU {
		b = appendRight(b, "UCPU", 1+pr.columns.cpu)
		b = appendRight(b, "SCPU", 1+pr.columns.cpu)
	} else {
		b = appendRight(b, "CPU", 1+pr.columns.cpu)
	}
	b = appendRight(b, "MEM", 1+pr.columns.memory)
	return append(b, " COMM\n"...)
}

// appendFigures appends the columns between PID and COMM for t, a part of p.
func (pr *Printer) appendFigures(b []byte, t *pidinfo.Task, p *pidinfo.Process) []byte {
	b = appendInt(append(b, ' '), t.Priority, priorityWidth)
	switch width := pr.columns.cpu; {
	case !pr.opt.DetailCPU:
		b = appendFixed(append(b, ' '), t.Percent(t.Recent.CPU), 2, width)
	case t.Known.Has(pidinfo.FieldCPUSplit):
		b = appendFixed(append(b, ' '), t.Percent(t.Recent.User), 2, width)
		b = appendFixed(append(b, ' '), t.Percent(t.Recent.System), 2, width)
	default:
		b = appendRight(appendRight(b, "-", 1+width), "-", 1+width)
	}
	if bytes, known := pr.opt.memory(p); known {
		b = appendScaled(append(b, ' '), pr.opt.inUnits(bytes), 0, pr.columns.memory)
	} else {
		b = appendRight(b, "-", 1+pr.columns.memory)
	}
	return append(b, ' ')
}

func (pr *Printer) appendCommand(b []byte, p *pidinfo.Process) []byte {
	switch {
	case !pr.opt.Args:
		return safetext.Append(b, p.Name)
	case len(p.Args) == 0:
		return append(safetext.Append(append(b, '['), p.Name), ']')
	}
	return appendArgs(b, p.Args)
}

func appendArgs(b []byte, args []string) []byte {
	for i, arg := range args {
		if i > 0 {
			b = append(b, ' ')
		}
		b = safetext.Append(b, arg)
	}
	return b
}

// printThreads prints a row for each thread. In a tree, those that did not run
// share one.
func (pr *Printer) printThreads(r row) {
	threads := pr.order.threadsOf(r.Process, &pr.opt)
	idle := threads[:0]
	for i, t := range threads {
		if pr.opt.Tree && t.Recent.CPU == 0 {
			idle = append(idle, t)
			continue
		}
		b := pr.appendFigures(appendInt(pr.buf, t.ID, pr.columns.pid), t, r.Process)
		if pr.opt.Tree {
			b = pr.appendThreadBranch(b, !r.hasChildren && len(idle) == 0 && i == len(threads)-1)
		}
		pr.buf = append(safetext.Append(append(b, '<'), t.Name), ">\n"...)
		pr.flushIfFull()
	}
	if len(idle) == 0 {
		return
	}
	group := pidinfo.Task{Priority: r.Priority, Known: pidinfo.FieldCPUSplit}
	b := pr.appendFigures(appendRight(pr.buf, "+", pr.columns.pid), &group, r.Process)
	b = appendInt(pr.appendThreadBranch(b, !r.hasChildren), len(idle), 0)
	b = append(safetext.Append(append(b, "*<"...), r.Name), ">: ["...)
	for _, t := range idle {
		b = append(strconv.AppendInt(b, int64(t.ID), 10), ' ')
	}
	pr.buf = append(b[:len(b)-1], "]\n"...)
}

func (pr *Printer) appendThreadBranch(b []byte, last bool) []byte {
	b = append(b, pr.prefix...)
	if last {
		return append(b, "└> "...)
	}
	return append(b, "├> "...)
}
