// This program stamps documents with a chained digest, 10,000 a second, each in
// a transaction that may take up to five minutes.
//
// Fault: only a rollback cancels the transaction's timeout. After a commit it
// stays armed, and attached to the server's context, for all five minutes.
package main

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var fixed = host.FixedFlag()

type transaction struct {
	ctx     context.Context
	release context.CancelFunc
	head    *[sha256.Size]byte
}

func begin(ctx context.Context, head *[sha256.Size]byte) transaction {
	tx := transaction{head: head}
	tx.ctx, tx.release = context.WithTimeout(ctx, 5*time.Minute) // want timer-churn
	return tx
}

func (tx transaction) rollback() { tx.release() }

func (tx transaction) commit(sum [sha256.Size]byte) {
	*tx.head = sum
	if *fixed {
		tx.release()
	}
}

func stamp(ctx context.Context, head *[sha256.Size]byte, doc []byte) {
	tx := begin(ctx, head)
	copy(doc[8:], head[:])
	sum := sha256.Sum256(doc)
	select {
	case <-tx.ctx.Done():
		tx.rollback()
	default:
		tx.commit(sum)
	}
}

func main() {
	ctx := host.Start()
	var head [sha256.Size]byte
	doc := make([]byte, 4096)
	poll := time.NewTicker(20 * time.Millisecond)
	for seq := uint64(0); ctx.Err() == nil; <-poll.C {
		for range 200 {
			seq++
			binary.BigEndian.PutUint64(doc, seq)
			stamp(ctx, &head, doc)
		}
	}
}
