// Command shop writes the trace in which the tests know what happened:
//
//	GODEBUG=traceadvanceperiod=50000000 go run -trimpath . >../shop.trace
//
// Four clerks take 400 orders. Every hundredth order waits 30 ms for a lock.
package main

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"time"
)

const hostile = "</script><b>\x1b[31m"

func main() {
	runtime.GOMAXPROCS(2)
	ctx := context.Background()
	go parked()
	check(trace.Start(io.Discard))
	early := trace.StartRegion(ctx, "warm-up")
	trace.Stop()

	check(pprof.StartCPUProfile(io.Discard))
	check(trace.Start(os.Stdout))
	early.End()
	trace.NewTask(ctx, "never ends")
	trace.WithRegion(ctx, hostile, func() { trace.Log(ctx, "note", hostile) })

	orders := make(chan int)
	var clerks sync.WaitGroup
	for range 4 {
		clerks.Go(func() { clerk(orders) })
	}
	for order := 1; order <= 400; order++ {
		orders <- order
		if order%150 == 0 {
			runtime.GC()
		}
	}
	close(orders)
	clerks.Wait()
	trace.Stop()
}

func parked() { select {} }

func clerk(orders <-chan int) {
	for order := range orders {
		checkout(order)
	}
}

var receipts [][]byte

func checkout(order int) {
	ctx, task := trace.NewTask(context.Background(), "checkout")
	defer task.End()
	trace.Log(ctx, "order", fmt.Sprint(order))
	trace.WithRegion(ctx, "price", func() {
		for start := time.Now(); time.Since(start) < 300*time.Microsecond; {
		}
	})
	trace.WithRegion(ctx, "stock", func() {
		time.Sleep(2 * time.Millisecond)
		if order%100 == 50 {
			var shelf sync.Mutex
			shelf.Lock()
			go restock(&shelf)
			shelf.Lock()
		}
	})
}

func restock(shelf *sync.Mutex) {
	receipts = append(receipts, make([]byte, 1<<20))
	time.Sleep(30 * time.Millisecond)
	shelf.Unlock()
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
