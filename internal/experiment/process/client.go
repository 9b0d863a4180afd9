package process

import (
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"
)

// outputDelay bounds the wait for output that is held open by a process that could not be killed.
const outputDelay = time.Second

// A Process is a running command. Its methods are safe for concurrent use, except Read with itself.
type Process struct {
	PID int

	stdout, stderr tail
	lifeline       *os.File
	readings       chan Reading
	done           chan struct{}
	exit           Exit
	err            error

	mu       sync.Mutex
	requests *gob.Encoder
}

// Start starts c with no input, and returns once it is running. The caller must see it end,
// or call Stop or Kill.
func Start(c Command) (*Process, error) {
	supervisor, err := supervisorCommand()
	if err != nil {
		return nil, err
	}
	theirRequests, lifeline, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	replies, theirReplies, err := os.Pipe()
	if err != nil {
		return nil, errors.Join(err, theirRequests.Close(), lifeline.Close())
	}
	p := &Process{lifeline: lifeline, requests: gob.NewEncoder(lifeline), readings: make(chan Reading, 1), done: make(chan struct{})}
	supervisor.Stdout, supervisor.Stderr, supervisor.WaitDelay = &p.stdout, &p.stderr, outputDelay
	supervisor.ExtraFiles = []*os.File{theirRequests, theirReplies}
	err = errors.Join(supervisor.Start(), theirRequests.Close(), theirReplies.Close())
	if err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start gowhy's own binary, to watch the command: %w", err), lifeline.Close(), replies.Close())
	}
	p.send(c)
	started := make(chan struct{})
	go p.listen(supervisor, replies, started)
	select {
	case <-started:
	case <-p.done:
		if p.PID == 0 {
			return nil, p.err
		}
	}
	return p, nil
}

// send drops its error: a supervisor that is gone shows in listen.
func (p *Process) send(v any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.requests.Encode(v)
}

func (p *Process) listen(supervisor *exec.Cmd, replies *os.File, started chan<- struct{}) {
	defer close(p.done)
	defer replies.Close()
	defer p.lifeline.Close()
	for decoder := gob.NewDecoder(replies); ; {
		var r reply
		switch err := decoder.Decode(&r); {
		case err != nil:
			killGroupOf(p.PID)
			_ = supervisor.Wait()
			p.err = fmt.Errorf("the process that watched the command has died (%s)", supervisor.ProcessState)
			return
		case r.PID != 0:
			p.PID = r.PID
			close(started)
		case r.Reading != nil:
			p.readings <- *r.Reading
		case r.Exit != nil:
			p.exit = *r.Exit
			_ = supervisor.Wait()
			return
		default:
			p.err = errors.New(r.Error)
			_ = supervisor.Wait()
			return
		}
	}
}

// Read returns what the tree has used so far. After its end, that is unknown.
func (p *Process) Read() Reading {
	p.send(read)
	select {
	case r := <-p.readings:
		return r
	case <-p.done:
		return Reading{}
	}
}

// Done is closed once the whole tree is gone.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait waits until the whole tree is gone.
func (p *Process) Wait() (Exit, error) {
	<-p.done
	return p.exit, p.err
}

// Stop sends the tree SIGTERM, kills what is left of it two seconds later, and waits.
func (p *Process) Stop() (Exit, error) {
	p.send(stop)
	return p.Wait()
}

// Kill kills the tree and waits.
func (p *Process) Kill() {
	_ = p.lifeline.Close()
	<-p.done
}

// Output waits for the tree's end, and returns the last megabytes that it wrote.
func (p *Process) Output() (stdout, stderr []byte) {
	<-p.done
	return p.stdout, p.stderr
}

// keptOutput holds some 40,000 benchmark lines.
const keptOutput = 4 << 20

// A tail keeps at least the last keptOutput bytes that were written to it.
type tail []byte

func (t *tail) Write(b []byte) (int, error) {
	if *t = append(*t, b...); len(*t) > 2*keptOutput {
		*t = append((*t)[:0], (*t)[len(*t)-keptOutput:]...)
	}
	return len(b), nil
}
