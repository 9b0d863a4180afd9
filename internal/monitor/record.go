package monitor

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"syscall"
	"time"

	"github.com/gowhy/gowhy/internal/monitor/upload"
	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/pidinfo"
)

// patience is how long topid waits for the server, at its start and at its end.
// It is longer than the pause between two attempts.
const patience = 5 * time.Second

// A recorder writes samples to a file, to a server, or to both. Each has a
// recording of its own, so that trouble with one leaves no gap in the other.
type recorder struct {
	converter recording.Converter
	notes     io.Writer
	uploader  *upload.Uploader

	file      *os.File
	isNew     bool // the file was made for this recording
	writer    *recording.Writer
	isBlocked bool // the last write failed
}

func newRecorder(c *config, start time.Time, out, notes io.Writer) (r *recorder, err error) {
	k := readKernel()
	header := recording.Header{
		Start: recording.At(start), Interval: recording.Micros(c.interval.Microseconds()), Tag: c.record.tag, Shown: c.table.Shown(),
		Host: k.host, CPUs: k.cpus, BootID: k.bootID, Boot: k.boot,
	}
	r = &recorder{notes: notes}
	if c.record.file != "" {
		err = r.create(c.record.file, header, c.record.info)
	}
	if err == nil && c.record.chart {
		r.uploader, err = startUpload(&c.record, header, notes)
	}
	if err != nil {
		if r.isNew {
			r.file.Close()
			_ = os.Remove(r.file.Name()) // or it would be in the way of the next attempt
		}
		return nil, err
	}
	if r.uploader != nil && c.silent && c.record.file != standardOutput {
		fmt.Fprintln(out, r.uploader.URL())
	} else if r.uploader != nil {
		note(notes, "the charts are at %s", r.uploader.URL())
	}
	if c.silent && c.count == defaultCount && len(c.command) == 0 {
		note(notes, "recording for %v, or until Ctrl-C; -c -1 sets no end", defaultCount*c.interval)
	}
	return r, nil
}

func startUpload(c *recordConfig, header recording.Header, notes io.Writer) (*upload.Uploader, error) {
	token, err := c.token()
	if err != nil {
		return nil, err
	}
	return upload.Start(upload.Options{
		Server: c.server, Token: token, SpoolBytes: int64(c.spoolMB) << 20, Patience: patience,
		Note: func(format string, args ...any) { note(notes, format, args...) },
	}, header, c.info)
}

// create opens a new file, a pipe or a character device, and nothing that holds data.
func (r *recorder) create(name string, header recording.Header, info string) (err error) {
	if name == standardOutput {
		r.file = os.Stdout
	} else if stat, missing := os.Stat(name); missing == nil && stat.Mode()&(fs.ModeNamedPipe|fs.ModeCharDevice) != 0 {
		r.file, err = os.OpenFile(name, os.O_WRONLY, 0)
	} else {
		r.file, err = os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o640)
		r.isNew = err == nil
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s exists, and topid overwrites nothing; remove it or choose another name", name)
	} else if err == nil && isTerminal(r.file) {
		return errors.New("a recording is not text; give -o a file or a pipe")
	} else if err == nil {
		r.writer = recording.NewWriter(r.file, header, info)
		err = r.writer.Flush()
	}
	if err != nil {
		return fmt.Errorf("starting the recording: %w", err)
	}
	return nil
}

// write goes on through a full disk, which may have room again later.
func (r *recorder) write(live *pidinfo.Sample) error {
	s := r.converter.Convert(live)
	if r.writer != nil {
		err := r.writer.Write(s)
		switch {
		case errors.Is(err, syscall.EPIPE):
			return err
		case err != nil && !r.isBlocked:
			note(r.notes, "%v; samples are dropped until they can be written again", err)
		case err == nil && r.isBlocked:
			note(r.notes, "%s can be written again", r.file.Name())
		}
		r.isBlocked = err != nil
	}
	if r.uploader != nil {
		return r.uploader.Write(s)
	}
	return nil
}

// close fails if any sample is not where it was meant to go.
func (r *recorder) close() (err error) {
	if r.writer != nil {
		err = r.closeFile()
	}
	if r.uploader == nil {
		return err
	}
	unsent := r.uploader.Close()
	if unsent != nil && err != nil {
		note(r.notes, "%v", err)
	}
	return cmp.Or(unsent, err)
}

func (r *recorder) closeFile() error {
	err := r.writer.End()
	if r.isNew {
		err = cmp.Or(err, r.file.Sync(), r.file.Close())
	}
	if err != nil {
		return fmt.Errorf("the recording lacks its end: %w", err)
	} else if n := r.writer.Dropped(); n > 0 {
		return fmt.Errorf("%d samples could not be written to %s", n, r.file.Name())
	}
	return nil
}
