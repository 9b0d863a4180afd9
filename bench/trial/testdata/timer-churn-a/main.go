// This program checks the signatures of incoming webhook deliveries, giving
// each delivery one second.
//
// Fault: a delivery's cancel function is called only when it is rejected, so
// the deadline of every accepted one stays armed until it fires.
package main

import (
	"context"
	"encoding/binary"
	"errors"
	"hash/crc64"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	fixed  = host.FixedFlag()
	table  = crc64.MakeTable(crc64.ECMA)
	errSum = errors.New("checksum mismatch")
)

type delivery struct {
	ctx   context.Context
	abort context.CancelFunc
	body  []byte
	sum   uint64
}

type inbox struct {
	budget             time.Duration
	accepted, rejected int
}

func (in *inbox) open(received time.Time, body []byte, sum uint64) delivery {
	d := delivery{body: body, sum: sum}
	d.ctx, d.abort = context.WithDeadline(context.Background(), received.Add(in.budget)) // want timer-churn
	return d
}

func (d *delivery) verify() error {
	if err := d.ctx.Err(); err != nil {
		return err
	}
	if crc64.Checksum(d.body, table) != d.sum {
		return errSum
	}
	return nil
}

func (in *inbox) accept(body []byte, sum uint64) {
	d := in.open(time.Now(), body, sum)
	if *fixed {
		defer d.abort()
	}
	if d.verify() != nil {
		d.abort()
		in.rejected++
		return
	}
	in.accepted++
}

func main() {
	ctx := host.Start()
	in := &inbox{budget: time.Second}
	body := make([]byte, 600)
	poll := time.NewTicker(10 * time.Millisecond)
	for seq := uint64(0); ctx.Err() == nil; <-poll.C {
		for range 900 {
			seq++
			binary.BigEndian.PutUint64(body, seq)
			sum := crc64.Checksum(body, table)
			if seq%100 == 0 {
				sum++
			}
			in.accept(body, sum)
		}
	}
}
