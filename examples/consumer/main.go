// Command consumer is the tutorial's patient: it reads messages from eight partitions and stores them.
// It uses more CPU than it should, and runs until it is stopped.
package main

import (
	"context"
	"crypto/sha256"
	"log"
	"time"
)

const (
	partitions = 8
	// Each partition delivers a batch at this interval, as a broker would.
	batchEvery, batchSize = 4 * time.Millisecond, 10
)

type message struct {
	offset int
	body   [512]byte
}

func main() {
	for range partitions {
		batches := make(chan []message)
		go fetch(batches)
		go consume(batches)
		time.Sleep(batchEvery / partitions)
	}
	select {}
}

// fetch stands in for the broker's client.
func fetch(batches chan<- []message) {
	batch := make([]message, batchSize)
	for i := range batch {
		batch[i].offset = i
	}
	for range time.Tick(batchEvery) {
		batches <- batch
	}
}

func consume(batches <-chan []message) {
	for batch := range batches {
		for i := range batch {
			if err := handle(context.Background(), &batch[i]); err != nil {
				log.Printf("offset %d: %v", batch[i].offset, err)
			}
		}
	}
}

func handle(ctx context.Context, m *message) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancelOnError(&err, cancel)
	return store(ctx, m)
}

func cancelOnError(err *error, cancel context.CancelFunc) {
	if *err != nil {
		cancel()
	}
}

// store stands in for a database.
func store(ctx context.Context, m *message) error {
	if sha256.Sum256(m.body[:]) == ([sha256.Size]byte{}) {
		log.Print("an empty checksum")
	}
	return ctx.Err()
}
