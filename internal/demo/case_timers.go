package demo

import (
	"context"
	"time"
)

// A consumer gives each message a second to be stored.
type consumer struct{ cancelAlways bool }

func timerChurn(fixed bool) error {
	c, offset := &consumer{cancelAlways: fixed}, uint64(0)
	every(5*time.Millisecond, func() {
		for range 250 {
			offset++
			c.consume(context.Background(), offset)
		}
	})
	return nil
}

func (c *consumer) consume(ctx context.Context, offset uint64) {
	var err error
	ctx, cancel := context.WithTimeout(ctx, time.Second) // the fault: cancelled only on failure
	defer func() {
		if err != nil || c.cancelAlways {
			cancel()
		}
	}()
	err = storeMessage(ctx, offset)
}

func storeMessage(ctx context.Context, offset uint64) error {
	result.Add(digest(offset, 1000))
	return ctx.Err()
}
