package table

import (
	"time"

	"github.com/gowhy/gowhy/pidinfo"
)

// A figure is one number about the system. Every format prints the same ones.
type figure struct {
	name  string
	value float64
	known bool
}

// A section is a group of figures with one unit.
type section struct {
	name    string
	unit    string // the suffix of names in JSON and CSV
	figures [8]figure
	n       int
}

func newSection(name, unit string, figures ...figure) (s section) {
	s.name, s.unit, s.n = name, unit, copy(s.figures[:], figures)
	return s
}

func processorSection(cpu *pidinfo.Processor) section {
	t, sum := &cpu.Recent, cpu.Recent.Sum()
	share := func(name string, d time.Duration) figure {
		return figure{name, 100 * float64(d) / float64(max(sum, 1)), sum > 0}
	}
	return newSection("cpu", "_percent",
		share("user", t.User), share("nice", t.Nice), share("system", t.System), share("idle", t.Idle),
		share("iowait", t.IOWait), share("irq", t.IRQ), share("softirq", t.SoftIRQ), share("steal", t.Steal))
}

// systemSections returns all but the single processors.
func systemSections(sys *pidinfo.System) [4]section {
	has := sys.Known.Has
	size := func(name string, bytes uint64) figure {
		return figure{name, float64(bytes), has(pidinfo.FieldMemory)}
	}
	load := has(pidinfo.FieldLoad)
	return [...]section{
		processorSection(&sys.All),
		newSection("memory", "_bytes",
			size("total", sys.MemoryTotal), size("free", sys.MemoryFree),
			figure{"available", float64(sys.MemoryAvailable), has(pidinfo.FieldMemoryAvailable)},
			size("cached", sys.MemoryCached), size("swap_total", sys.SwapTotal), size("swap_free", sys.SwapFree)),
		newSection("load", "",
			figure{"avg1", sys.Load1, load}, figure{"avg5", sys.Load5, load}, figure{"avg15", sys.Load15, load}),
		newSection("pressure", "_percent",
			figure{"cpu", sys.CPUPressure.Some, has(pidinfo.FieldCPUPressure)},
			figure{"memory", sys.MemoryPressure.Some, has(pidinfo.FieldMemoryPressure)},
			figure{"io", sys.IOPressure.Some, has(pidinfo.FieldIOPressure)}),
	}
}

// labelWidth fits "pressure".
const labelWidth = 8

func (pr *Printer) appendSystemText(b []byte, sys *pidinfo.System) []byte {
	for i, s := range systemSections(sys) {
		b = pr.appendSectionText(b, &s, -1)
		if i > 0 {
			continue
		}
		for j := range sys.Processors {
			one := processorSection(&sys.Processors[j])
			b = pr.appendSectionText(b, &one, sys.Processors[j].ID)
		}
	}
	return b
}

// appendSectionText appends one line, labelled with id unless that is negative.
func (pr *Printer) appendSectionText(b []byte, s *section, id int) []byte {
	start := len(b)
	b = append(b, s.name...)
	if id >= 0 {
		b = appendInt(b, id, 0)
	}
	b = pad(b, labelWidth-(len(b)-start))
	for _, f := range s.figures[:s.n] {
		b = append(append(append(b, "  "...), f.name...), ' ')
		switch {
		case !f.known:
			b = append(b, '-')
		case s.unit == "_percent":
			b = append(appendFixed(b, f.value, 1, len("100.0")), '%')
		case s.unit == "_bytes" && pr.opt.MB:
			b = append(appendScaled(b, pr.opt.inUnits(uint64(f.value)), 0, 0), " MB"...)
		case s.unit == "_bytes":
			b = append(appendScaled(b, pr.opt.inUnits(uint64(f.value)), 0, 0), " KB"...)
		default:
			b = appendFixed(b, f.value, 2, 0)
		}
	}
	return append(b, '\n')
}

// appendFigure appends a figure for JSON or CSV, or unknown in its place.
func (s *section) appendFigure(b []byte, f figure, unknown string) []byte {
	switch {
	case !f.known:
		return append(b, unknown...)
	case s.unit == "_bytes":
		return appendFixed(b, f.value, 0, 0)
	}
	return appendTrimmed(b, f.value, 2)
}

func appendSystemJSON(b []byte, sys *pidinfo.System) []byte {
	b = append(b, `,"system":{`...)
	for _, s := range systemSections(sys) {
		b = append(append(append(b, '"'), s.name...), `":{`...)
		b = append(s.appendJSON(b), "},"...)
	}
	b = append(b, `"cpus":[`...)
	for i := range sys.Processors {
		s := processorSection(&sys.Processors[i])
		b = appendInt(append(comma(b, i), `{"id":`...), sys.Processors[i].ID, 0)
		b = append(s.appendJSON(append(b, ',')), '}')
	}
	return append(b, "]}"...)
}

func (s *section) appendJSON(b []byte) []byte {
	for i, f := range s.figures[:s.n] {
		b = append(append(append(append(comma(b, i), '"'), f.name...), s.unit...), `":`...)
		b = s.appendFigure(b, f, "null")
	}
	return b
}

// appendSystemCSV appends the system's cells, or their names.
func appendSystemCSV(b []byte, sys *pidinfo.System, names bool) []byte {
	for _, s := range systemSections(sys) {
		for _, f := range s.figures[:s.n] {
			if names {
				b = append(append(append(b, ",sys_"...), s.name...), '_')
				b = append(append(b, f.name...), s.unit...)
			} else {
				b = s.appendFigure(append(b, ','), f, "")
			}
		}
	}
	return b
}
