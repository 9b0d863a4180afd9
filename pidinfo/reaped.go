package pidinfo

import "time"

// reaped adds to Sample.TotalCPU what children used out of sight.
//
// A parent that waits for a child gains the child's whole CPU time. The part
// that samples saw is in the total already, so only the rest is added. The
// account is one for all parents, because an orphan can be reaped by an
// ancestor that no sample saw as its parent.
type reaped struct {
	gained  time.Duration // by all parents in this sample
	counted time.Duration // of the children that went in this sample
	carried time.Duration // of those that went before, and not yet gained
}

// expectReaped notes that p's CPU time is about to show up in an ancestor's.
func (s *Sampler) expectReaped(p *process) {
	// Bounded, as parents read at different times can form a ring.
	for range s.procs {
		if p.parent == nil || p.parent.ignoresChildren {
			return
		}
		if !p.parent.gone {
			s.reaped.counted += p.Total.CPU + p.ChildrenCPU
			return
		}
		p.parent = p.parent.parent
	}
}

func (s *Sampler) settleReaped() {
	r := &s.reaped
	if !s.watchesTrees() {
		*r = reaped{}
		return
	}
	if *r == (reaped{}) {
		return
	}
	owed := r.carried + r.counted
	s.sample.TotalCPU += max(r.gained-owed, 0)

	// A gain can come one sample after the exit, and each parent's figure
	// withholds up to two ticks. The rest of what is owed went to someone else
	// and must not swallow later gains.
	limit := r.counted
	for _, p := range s.procs {
		if p.reapedIn != 0 || p.root {
			limit += 2 * tick
		}
	}
	*r = reaped{carried: min(max(owed-r.gained, 0), limit)}
}
