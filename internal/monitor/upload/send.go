package upload

import (
	"context"
	"fmt"
	"time"
)

func (u *Uploader) launch(r *run) {
	var ctx context.Context
	ctx, r.stop = context.WithCancel(context.Background())
	go u.send(ctx, r)
	signal(r.wake)
}

// send empties the spool whenever it is woken, until ctx ends or the server ends the run.
func (u *Uploader) send(ctx context.Context, r *run) {
	defer close(r.stopped)
	defer u.client.close()
	for {
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
		for pause := leastPause; ; {
			more, err := u.attempt(ctx, r)
			if ctx.Err() != nil {
				return
			}
			// A run of which nothing was taken would fare no better under another name.
			if offset, _ := r.spool.pending(); endsRun(err) && offset > 0 {
				r.problem = err
				return
			}
			if u.report(r, err); err != nil {
				sleep(ctx, pause)
				pause = min(2*pause, longestPause)
			} else if !more {
				break
			}
		}
		if u.header.Interval.Std() < leastPause {
			sleep(ctx, leastPause)
		}
	}
}

// attempt sends the start of the spool, and reports whether it left any behind.
func (u *Uploader) attempt(ctx context.Context, r *run) (more bool, err error) {
	_, size := r.spool.pending()
	if size == 0 {
		return false, nil
	}
	part, offset, err := r.spool.next()
	if err != nil {
		return true, fmt.Errorf("reading the spool: %w", err)
	}
	if err := u.client.post(ctx, r.path, offset, part); err != nil {
		return true, err
	}
	r.spool.confirm(len(part))
	signal(r.progress)
	return int64(len(part)) < size, nil
}

// report notes when attempts begin to fail, when they begin to be refused, and when they succeed again.
func (u *Uploader) report(r *run, err error) {
	switch {
	case err != nil && (r.problem == nil || isMistake(err) != isMistake(r.problem)):
		u.Note("cannot upload to %s: %v; samples are kept until 'gowhy serve' takes them", u.Server, err)
	case err == nil && r.problem != nil:
		u.Note("%s takes uploads now", u.Server)
	}
	r.problem = err
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}
