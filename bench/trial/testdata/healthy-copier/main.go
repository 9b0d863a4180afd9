// This program mirrors a 32 MB disk image twenty times a second, in blocks of
// one megabyte, and checks what it copied against the image's checksum.
//
// It has no fault: most of its CPU is in system calls, but they are few and
// large, and both files stay open.
package main

import (
	"crypto/rand"
	"hash/crc32"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	blockSize = 1 << 20
	blocks    = 32
)

func mirror(dst io.WriterAt, src io.ReaderAt, buf []byte) (sum uint32) {
	for n := range int64(blocks) {
		host.Must(src.ReadAt(buf, n*blockSize))
		sum = crc32.Update(sum, crc32.IEEETable, buf)
		host.Must(dst.WriteAt(buf, n*blockSize))
	}
	return sum
}

func main() {
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "mirror"))
	defer os.RemoveAll(dir)
	src := host.Must(os.Create(filepath.Join(dir, "image")))
	defer src.Close()
	dst := host.Must(os.Create(filepath.Join(dir, "copy")))
	defer dst.Close()

	buf := make([]byte, blockSize)
	var want uint32
	for range blocks {
		rand.Read(buf)
		want = crc32.Update(want, crc32.IEEETable, buf)
		host.Must(src.Write(buf))
	}
	poll := time.NewTicker(50 * time.Millisecond)
	for ; ctx.Err() == nil; <-poll.C {
		if mirror(dst, src, buf) != want {
			panic("image changed during the copy")
		}
	}
}
