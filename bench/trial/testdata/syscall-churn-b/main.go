// This program rebuilds account balances from a ledger file of fixed-size
// entries, five times a second.
//
// Fault: the decoder reads straight from the file, one system call for each
// twelve-byte entry.
package main

import (
	"bufio"
	"encoding/binary"
	"io"
	"iter"
	"log"
	"math/rand/v2"
	"os"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

const (
	entrySize = 12
	accounts  = 4096
)

func entries(r io.Reader) iter.Seq2[uint32, int64] {
	return func(yield func(uint32, int64) bool) {
		var raw [entrySize]byte
		for {
			_, err := io.ReadFull(r, raw[:]) // want syscall-churn
			if err == io.EOF {
				return
			} else if err != nil {
				log.Panic(err)
			}
			if !yield(binary.BigEndian.Uint32(raw[:]), int64(binary.BigEndian.Uint64(raw[4:]))) {
				return
			}
		}
	}
}

func sampleLedger(n int) []byte {
	data := make([]byte, 0, n*entrySize)
	for range n {
		data = binary.BigEndian.AppendUint32(data, rand.Uint32N(accounts))
		data = binary.BigEndian.AppendUint64(data, uint64(rand.Int64N(20_000)-10_000))
	}
	return data
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	dir := host.Must(os.MkdirTemp("", "trial-ledger-"))
	defer os.RemoveAll(dir)
	f := host.Must(os.CreateTemp(dir, "ledger"))
	defer f.Close()
	host.Must(f.Write(sampleLedger(250_000)))

	var src io.Reader = f
	if *fixed {
		src = bufio.NewReaderSize(f, 64<<10)
	}
	balances := make([]int64, accounts)
	for tick := time.Tick(200 * time.Millisecond); ctx.Err() == nil; <-tick {
		host.Must(f.Seek(0, io.SeekStart))
		clear(balances)
		for account, amount := range entries(src) {
			balances[account] += amount
		}
	}
}
