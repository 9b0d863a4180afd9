package overhead

import (
	"time"

	"github.com/gowhy/gowhy/internal/collect/perfevent"
)

// drainPause is well within what the sampler's rings hold.
const drainPause = 200 * time.Millisecond

// anyCode spares reading the target's symbols, which costs gowhy and not the target.
type anyCode struct{}

func (anyCode) IsCode(uint64) bool           { return true }
func (anyCode) FrameSize(uint64) (int, bool) { return 0, false }
func (anyCode) IsRoot(uint64) bool           { return false }

// sample keeps gowhy's sampler on a process until stop.
func sample(pid int) (stop func(), err error) {
	sampler, err := perfevent.Open(pid, anyCode{})
	if err != nil {
		return nil, err
	}
	sampler.Enable(true)
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		defer sampler.Close()
		for {
			select {
			case <-quit:
				return
			case <-time.After(drainPause):
				sampler.Drain()
			}
		}
	}()
	return func() {
		close(quit)
		<-done
	}, nil
}
