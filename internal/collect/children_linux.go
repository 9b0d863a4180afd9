package collect

import (
	"fmt"

	"github.com/gowhy/gowhy/internal/units"
	"github.com/gowhy/gowhy/pidinfo"
)

// Descendants are worth a note from childCores, if that is also childShare of what the whole tree uses.
const childCores, childShare = 0.05, 0.25

// watchChildren starts to count the CPU of a process's descendants, which no other source sees.
// The function that it returns ends the count, and gives a note if they did much of the work.
func watchChildren(pid int) (notes func() []string) {
	tree, err := pidinfo.New(pidinfo.Options{PIDs: []int{pid}, Descendants: true, Fields: pidinfo.FieldExactCPU})
	if err != nil {
		return func() []string { return nil }
	}
	_, _ = tree.Sample() // without it the next has no interval, and says nothing
	return func() []string {
		defer tree.Close()
		sample, err := tree.Sample()
		if err != nil || sample.Interval == 0 {
			return nil
		}
		var self, busiest *pidinfo.Process
		for _, p := range sample.Processes {
			if p.ID == pid {
				self = p
			} else if !ended(p) && (busiest == nil || p.Recent.CPU > busiest.Recent.CPU) {
				busiest = p
			}
		}
		if self == nil {
			return nil
		}
		used := (sample.TotalCPU - self.Recent.CPU).Seconds()
		cores := used / sample.Interval.Seconds()
		if cores < childCores || used < childShare*sample.TotalCPU.Seconds() {
			return nil
		}
		note := fmt.Sprintf("Its child processes used %s, which this report does not cover. Diagnose one by its own pid", units.Cores(cores))
		if busiest != nil {
			note += fmt.Sprintf(", such as %d (%s)", busiest.ID, busiest.Name)
		}
		return []string{note + fmt.Sprintf("; topid -p %d -tree lists them.", pid)}
	}
}
