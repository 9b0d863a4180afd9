package recording

// A Header describes a recording.
type Header struct {
	Start    Time
	Interval Micros // as asked for
	Host     string
	Tag      string
	CPUs     int
	Shown    Shown

	// With a process's pid and start, these tell it from every other. Zero if unknown.
	BootID string
	Boot   Time
}

// Shown is a set of topid's flags. A recording holds threads and command lines
// in any case, and these say how topid would have printed it.
type Shown uint32

const (
	ShowThreads Shown = 1 << iota
	ShowArgs
	ShowTree
	ShowDetailCPU
	ShowMB
	ShowPSS
)

// code returns the version, which comes first in every format.
func (h *Header) code(c *coder) (found int) {
	found = version
	if count(c, fieldOther, &found); found != version {
		return found
	}
	count(c, fieldTime, &h.Start)
	count(c, fieldOther, &h.Interval)
	c.text(&h.Host, "")
	c.text(&h.Tag, "")
	count(c, fieldOther, &h.CPUs)
	count(c, fieldOther, &h.Shown)
	c.text(&h.BootID, "")
	count(c, fieldTime, &h.Boot)
	return found
}
