// This program compresses and verifies chunks of a backup, flat out, with one
// worker for each processor.
//
// It has no fault: it uses all the CPU there is, on compression, and reuses its
// compressors and buffers.
package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"runtime"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const chunkSize = 256 << 10

type packer struct {
	packed bytes.Buffer
	zw     *gzip.Writer
	zr     gzip.Reader
}

func (p *packer) pack(chunk []byte) error {
	p.packed.Reset()
	p.zw.Reset(&p.packed)
	if _, err := p.zw.Write(chunk); err != nil {
		return err
	}
	if err := p.zw.Close(); err != nil {
		return err
	}
	if err := p.zr.Reset(&p.packed); err != nil {
		return err
	}
	_, err := io.Copy(io.Discard, &p.zr) // Checks the CRC.
	return err
}

func dump(size int) []byte {
	cities := []string{"Lisbon", "Osaka", "Nairobi", "Quito", "Tallinn"}
	data := make([]byte, 0, size+100)
	for id := 0; len(data) < size; id++ {
		data = fmt.Appendf(data, "INSERT INTO trips VALUES (%d, '%s', %d);\n", id, cities[rand.IntN(len(cities))], rand.IntN(9000))
	}
	return data[:size]
}

func main() {
	ctx := host.Start()
	data := dump(32 * chunkSize)
	chunks := make(chan []byte, 16)
	for range runtime.GOMAXPROCS(0) {
		go func() {
			p := &packer{zw: gzip.NewWriter(nil)}
			for chunk := range chunks {
				if err := p.pack(chunk); err != nil {
					log.Panic(err)
				}
			}
		}()
	}
	for at := 0; ctx.Err() == nil; at = (at + chunkSize) % len(data) {
		chunks <- data[at : at+chunkSize]
	}
}
