// This program compresses small events one by one for a message queue.
//
// Fault: each event gets a new gzip.Writer, which builds most of a megabyte of
// tables at its first Write.
package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type producer struct {
	packed bytes.Buffer
	zip    *gzip.Writer
	sent   int
}

func (p *producer) publish(event []byte) error {
	p.packed.Reset()
	if *fixed && p.zip != nil {
		p.zip.Reset(&p.packed)
	} else {
		p.zip = host.Must(gzip.NewWriterLevel(&p.packed, gzip.BestSpeed)) // want repeated-setup
	}
	if _, err := p.zip.Write(event); err != nil { // want repeated-setup
		return err
	}
	err := p.zip.Close()
	p.sent += p.packed.Len()
	return err
}

func (p *producer) run() {
	var event []byte
	for range time.Tick(10 * time.Millisecond) {
		for range 4 {
			event = event[:0]
			for range 8 {
				event = fmt.Appendf(event, `{"user":%d,"action":"view","item":%d}`, rand.IntN(1e6), rand.IntN(1e4))
			}
			if err := p.publish(event); err != nil {
				panic(err)
			}
		}
	}
}

func main() {
	ctx := host.Start()
	for range 2 {
		go new(producer).run()
	}
	<-ctx.Done()
}
