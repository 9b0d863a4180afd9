// This program formats about 40,000 log records a second from eight goroutines
// and writes them to a file that it rotates every two seconds.
//
// It has no fault: the shared lock covers only a copy into a buffer, writes
// are large, and the file is reopened only to rotate it.
package main

import (
	"bufio"
	"context"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type rotating struct {
	mu   sync.Mutex
	path string
	file *os.File
	buf  *bufio.Writer
}

func (r *rotating) Write(p []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.buf.Write(p)
}

func (r *rotating) rotate() {
	os.Remove(r.path + ".1")
	_ = os.Rename(r.path, r.path+".1")
	next := host.Must(os.Create(r.path))
	r.mu.Lock()
	r.buf.Flush()
	r.buf.Reset(next)
	r.mu.Unlock()
	r.file.Close()
	r.file = next
}

func produce(ctx context.Context, log *slog.Logger) {
	time.Sleep(rand.N(10 * time.Millisecond))
	for tick := time.Tick(10 * time.Millisecond); ctx.Err() == nil; <-tick {
		for range 50 {
			log.LogAttrs(ctx, slog.LevelInfo, "parcel scanned",
				slog.Int64("parcel", rand.Int64()),
				slog.Float64("kg", 30*rand.Float64()),
				slog.Duration("belt", rand.N(time.Minute)))
		}
	}
}

func main() {
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "trial-logs-"))
	defer os.RemoveAll(dir)

	out := &rotating{path: filepath.Join(dir, "scans.log")}
	out.file = host.Must(os.Create(out.path))
	out.buf = bufio.NewWriterSize(out.file, 64<<10)
	var wg sync.WaitGroup
	for belt := range 8 {
		log := slog.New(slog.NewTextHandler(out, nil)).With("scanner", belt)
		wg.Go(func() { produce(ctx, log) })
	}
	for tick := time.Tick(2 * time.Second); ; {
		select {
		case <-tick:
			out.rotate()
		case <-ctx.Done():
			wg.Wait()
			out.buf.Flush()
			out.file.Close()
			return
		}
	}
}
