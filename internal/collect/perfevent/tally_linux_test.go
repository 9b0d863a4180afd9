package perfevent

import (
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// Functions of the pretend process are 0x100 bytes long.
const (
	stub, framed, caller, root, beyond = 0x1010, 0x1110, 0x1210, 0x1310, 0x1410
	inKernel, notCode                  = 0xffffffff81000000, 0x7777000
)

type pretendCode struct{}

func (pretendCode) IsCode(address uint64) bool { return address >= 0x1000 && address < 0x2000 }
func (pretendCode) IsRoot(pc uint64) bool      { return pc>>8 == root>>8 }

func (pretendCode) FrameSize(pc uint64) (int, bool) {
	if pc == framed {
		return 24, true
	}
	if pc == caller-1 {
		return 40, true
	}
	return 0, pc == stub
}

const pid = 7

type sample struct {
	pid, tid    uint32
	time, event uint64
	chain       []uint64
	bp, sp      uint64
	top         [stackBytes / 8]uint64
}

func (s sample) body() []byte {
	b := binary.NativeEndian.AppendUint32(binary.NativeEndian.AppendUint32(nil, s.pid), s.tid)
	for _, word := range slices.Concat([]uint64{s.time, s.event, uint64(len(s.chain))}, s.chain,
		[]uint64{unix.PERF_SAMPLE_REGS_ABI_64, s.bp, s.sp, stackBytes}, s.top[:], []uint64{stackBytes}) {
		b = binary.NativeEndian.AppendUint64(b, word)
	}
	return b
}

func tallyOf(samples ...sample) Result {
	t := newTally(pid, pretendCode{})
	t.arch = architectures["amd64"]
	for _, s := range samples {
		t.record(0, unix.PERF_RECORD_SAMPLE, s.body())
	}
	return t.result()
}

func TestChainsAreMended(t *testing.T) {
	for name, c := range map[string]struct {
		sample
		want []uint64
	}{
		"a leaf without a frame gets its caller back": {
			sample{chain: []uint64{contextKernel, inKernel, contextUser, stub, root}, top: [stackBytes / 8]uint64{caller}}, []uint64{inKernel, stub, caller, root},
		},
		"a frame that is set up needs nothing": {
			sample{chain: []uint64{contextUser, framed, caller}, sp: 0x9000, bp: 0x9010, top: [stackBytes / 8]uint64{3: caller}}, []uint64{framed, caller},
		},
		"a frame that is half set up": {
			sample{chain: []uint64{contextUser, framed, root}, sp: 0x9000, bp: 0x9100, top: [stackBytes / 8]uint64{3: caller}}, []uint64{framed, caller, root},
		},
		"assembly has reused the frame pointer": {
			sample{chain: []uint64{contextUser, framed, notCode}, sp: 0x9000, bp: 1, top: [stackBytes / 8]uint64{3: caller, 9: root}}, []uint64{framed, caller, root},
		},
		"nothing lies beyond a root": {sample{chain: []uint64{contextUser, caller, root, beyond}}, []uint64{caller, root}},
		"data ends a chain":          {sample{chain: []uint64{contextUser, caller, notCode, root}}, []uint64{caller}},
	} {
		c.pid = pid
		if got := tallyOf(c.sample).Stacks; len(got) != 1 || !slices.Equal(got[0].Addresses, c.want) {
			t.Errorf("%s: got %x, want %x", name, got, c.want)
		}
	}
}

func TestEachThreadCountsOnce(t *testing.T) {
	at := func(pid, tid uint32, time, event uint64) sample {
		return sample{pid: pid, tid: tid, time: time, event: event, chain: []uint64{contextUser, caller}}
	}
	got := tallyOf(
		at(pid, 1, 10, 100), at(pid, 1, 20, 100),
		at(pid, 1, 21, 200),                   // a second event on the same thread
		at(pid+1, 9, 22, 100),                 // a child process
		at(pid, 1, 2*uint64(ownerLapse), 200), // a later thread with the same id
	)
	if len(got.Stacks) != 1 || got.Stacks[0].Count != 3 {
		t.Errorf("%+v", got)
	}
}

func TestRingWrapsAndReportsLosses(t *testing.T) {
	r, tally := &ring{control: new(unix.PerfEventMmapPage), data: make([]byte, 256)}, newTally(pid, pretendCode{})
	lost := binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint16(binary.NativeEndian.AppendUint32(nil, unix.PERF_RECORD_LOST), 0), 24)
	lost = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(lost, 1), 5)
	for range 100 {
		for _, b := range lost {
			r.data[r.control.Data_head%256] = b
			r.control.Data_head++
		}
		r.drain(func(kind uint32, body []byte) { tally.record(0, kind, body) })
	}
	if got := tally.result().Lost; got != 500 {
		t.Errorf("%d samples lost, want 500", got)
	}
}

func TestCutRecordsAreSurvived(t *testing.T) {
	random, tally := rand.New(rand.NewPCG(1, 2)), newTally(pid, pretendCode{})
	for range 2000 {
		body := sample{pid: pid, chain: []uint64{contextUser, stub, caller}}.body()
		body[24+random.IntN(len(body)-24)] = byte(random.Uint32())
		tally.record(0, unix.PERF_RECORD_SAMPLE, body[:8+random.IntN(len(body)-7)])
	}
	var total int64
	for _, s := range tally.result().Stacks {
		total += s.Count
	}
	if total != 2000 {
		t.Errorf("%d samples counted", total)
	}
}
