// Package upload keeps a copy of a recording on a server, by the protocol that
// package recording describes.
//
// Sampling never waits for the network. Samples go into a spool, and leave it
// only once the server has confirmed that they are on its disk.
package upload

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"time"

	"github.com/gowhy/gowhy/internal/recording"
)

const (
	// leastPause lets samples that come faster than this share a request.
	leastPause = 200 * time.Millisecond

	// longestPause between attempts is short enough for a run to look live again
	// soon after its server is back.
	longestPause = 4 * time.Second
)

// Options says where to upload.
type Options struct {
	Server     string // from ParseServer
	Token      string
	SpoolBytes int64

	// Patience is how long Start waits to learn of a wrong setting, and Close for
	// a server that takes nothing.
	Patience time.Duration

	// Note is told when the server goes and comes back. Any goroutine may call it.
	Note func(format string, args ...any)
}

// An Uploader uploads one recording. It is not safe for concurrent use.
type Uploader struct {
	Options
	header  recording.Header
	info    string
	client  client
	run     *run
	dropped int64 // in earlier runs
	isFull  bool
}

// A run is the recording under one name, and the goroutine that sends it.
type run struct {
	name, path string
	spool      spool
	writer     *recording.Writer

	wake, progress chan struct{}
	stop           context.CancelFunc
	stopped        chan struct{} // also once the server takes no more of the run
	problem        error         // of the last attempt; the goroutine's until it has stopped
}

// Start begins a run under the header's tag. It fails if the server refuses it,
// and not if the server is away.
func Start(o Options, h recording.Header, info string) (*Uploader, error) {
	server, err := url.Parse(o.Server)
	if err != nil {
		return nil, err
	}
	u := &Uploader{Options: o, header: h, info: info, client: client{server: server, token: o.Token}}
	u.run = u.newRun()
	ctx, cancel := context.WithTimeout(context.Background(), o.Patience)
	defer cancel()
	_, err = u.attempt(ctx, u.run)
	u.client.close()
	if isMistake(err) {
		return nil, fmt.Errorf("uploading to %s: %w", o.Server, err)
	}
	u.report(u.run, err)
	u.launch(u.run)
	return u, nil
}

func (u *Uploader) newRun() *run {
	r := &run{
		name:  newName(),
		spool: spool{limit: u.SpoolBytes},
		wake:  make(chan struct{}, 1), progress: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	r.path = "/" + u.header.Tag + "/" + r.name
	r.writer = recording.NewWriter(&r.spool, u.header, u.info)
	_ = r.writer.Flush() // an empty spool takes anything
	return r
}

// newName returns a name like topidchart's: the date and eight letters.
func newName() string {
	name := time.Now().AppendFormat(nil, "20060102-")
	for range 8 {
		name = append(name, 'a'+rand.N[byte](26))
	}
	return string(name)
}

// URL returns the address of the run's charts.
func (u *Uploader) URL() string { return u.Server + u.run.path }

// Write queues a sample. While the spool is full it drops the sample, and the run has a gap.
func (u *Uploader) Write(s *recording.Sample) error {
	if isClosed(u.run.stopped) {
		if err := u.moveToNewRun(); err != nil {
			return err
		}
	}
	err := u.run.writer.Write(s)
	full := errors.Is(err, errSpoolFull)
	if full && !u.isFull {
		u.Note("the spool is full, so samples are dropped until the server is back; -spool makes it larger")
	}
	u.isFull = full
	signal(u.run.wake)
	if full {
		return nil
	}
	return err
}

// moveToNewRun carries on under another name, with the samples that were not confirmed.
func (u *Uploader) moveToNewRun() error {
	old := u.run
	old.end()
	defer old.spool.dropFile()
	u.run, u.dropped = u.newRun(), u.dropped+old.writer.Dropped()
	u.Note("the server takes no more of %s (%v); the run goes on at %s", old.name, old.problem, u.URL())
	u.run.spool.limit *= 2 // the copy can be a little larger than the full spool was
	err := old.copyTo(u.run.writer)
	u.run.spool.limit = u.SpoolBytes
	u.launch(u.run)
	return err
}

func (r *run) end() {
	r.spool.unbound()
	_ = r.writer.End() // the spool now takes anything
}

// copyTo writes the unconfirmed samples. The run must have ended, since the last
// copy of their base is written then.
func (r *run) copyTo(w *recording.Writer) error {
	_, size := r.spool.pending()
	reader, err := recording.Open(&r.spool, size)
	if err != nil {
		return fmt.Errorf("reading the spool: %w", err)
	}
	return w.Copy(reader)
}

// Close ends the run and waits for the server to take the rest. If it does not,
// the rest is saved as a recording, which the error names.
func (u *Uploader) Close() error {
	if isClosed(u.run.stopped) {
		if err := u.moveToNewRun(); err != nil {
			return err
		}
	}
	r := u.run
	r.end()
	signal(r.wake)
	for waiting := true; waiting; {
		if _, size := r.spool.pending(); size == 0 {
			break
		}
		select {
		case <-r.progress:
		case <-r.stopped:
			waiting = false
		case <-time.After(u.Patience):
			waiting = false
		}
	}
	r.stop()
	<-r.stopped
	defer r.spool.dropFile()

	err := u.saveRest(r)
	if dropped := u.dropped + r.writer.Dropped(); dropped > 0 && err == nil {
		return fmt.Errorf("%d samples were dropped while the spool was full", dropped)
	}
	return err
}

// saveRest puts the samples that the server lacks into a file.
func (u *Uploader) saveRest(r *run) error {
	_, size := r.spool.pending()
	if size == 0 {
		return nil
	}
	rest, err := recording.Open(&r.spool, size)
	if err == nil && rest.Span.Samples == 0 {
		return nil
	}
	problem := cmp.Or(r.problem, errNoAnswer)
	file, err := os.CreateTemp("", r.name+"-*.topid")
	if err == nil {
		out := bufio.NewWriter(file)
		w := recording.NewWriter(out, u.header, u.info)
		err = cmp.Or(r.copyTo(w), w.End(), out.Flush(), file.Close())
	}
	if err != nil {
		return fmt.Errorf("%s did not take the last samples (%w), and saving them failed: %w", u.Server, problem, err)
	}
	return fmt.Errorf("%s did not take the last samples (%w); they are in %s, for 'gowhy view' or the server's folder", u.Server, problem, file.Name())
}
