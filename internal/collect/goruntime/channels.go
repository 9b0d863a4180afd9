package goruntime

// maxCases is more channels than a select that someone wrote out has. Only reflect.Select goes further.
const maxCases = 64

// readChannels returns the addresses of the channels that each goroutine waits on.
// It gives none for a goroutine that was woken while they were read, or that waits on too many.
func (m *Meter) readChannels(gs []rawG) ([][]uint64, error) {
	channels := make([][]uint64, len(gs))
	l := &m.sudog
	if !l.g.found() || !l.channel.found() || !l.next.found() {
		return channels, nil
	}
	var owners []int
	var sudogs []uint64
	for i, g := range gs {
		if states[g.status] == Waiting && g.waiting != 0 {
			owners, sudogs = append(owners, i), append(sudogs, g.waiting)
		}
	}
	for len(sudogs) > 0 {
		rows, err := readFields(m.mem, sudogs, l.g, l.channel, l.next)
		if err != nil {
			return nil, err
		}
		n := 0
		for j, row := range rows {
			i := owners[j]
			if row == nil || row[0] != gs[i].self || row[1] == 0 || len(channels[i]) == maxCases {
				channels[i] = nil
				continue
			}
			channels[i] = append(channels[i], row[1])
			if row[2] != 0 {
				owners[n], sudogs[n] = i, row[2]
				n++
			}
		}
		owners, sudogs = owners[:n], sudogs[:n]
	}
	return channels, nil
}

// A channelTally counts the channels that a group of goroutines waits on.
type channelTally struct {
	waiters int            // whose channels were read
	waits   map[uint64]int // by address
}

func (t *channelTally) add(channels []uint64) {
	if len(channels) == 0 {
		return
	}
	if t.waiters++; t.waits == nil {
		t.waits = map[uint64]int{}
	}
	for _, c := range channels {
		t.waits[c]++
	}
}

// distinct returns how many channels there are for a group of count goroutines, each of which stands for weight.
// Where not all were read, a channel with one waiter is taken to be a goroutine's own, so that the others
// have theirs too. It returns 0 if too few were read to tell.
func (t *channelTally) distinct(count int, weight float64) int {
	if 2*t.waiters <= count || t.waiters == 1 && weight > 1 {
		return 0
	}
	own := 0
	for _, n := range t.waits {
		if n == 1 {
			own++
		}
	}
	return len(t.waits) - own + scaled(own, weight*float64(count)/float64(t.waiters))
}
