// Averages a time series over the storage backends that answer in time.
//
// Symptom: memory
// Kind: goroutine leak
// Source: https://github.com/bookingcom/carbonapi/pull/244
package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

const (
	renderTimeout   = 15 * time.Millisecond
	pointsPerSeries = 4000
)

type series struct{ points []float64 }

type backend interface {
	Fetch(metric int) series
}

// A shard stands in for a storage node, on which one metric in coldEvery is not in memory.
type shard struct{ coldEvery int }

func (s shard) Fetch(metric int) series {
	if metric%s.coldEvery == 0 {
		time.Sleep(3 * renderTimeout)
	}
	points := make([]float64, pointsPerSeries)
	for i := range points {
		points[i] = float64((metric + i) % 97)
	}
	return series{points: points}
}

type zipper struct{ backends []backend }

func (z *zipper) gather(ctx context.Context, metric int) []series {
	replies := make(chan series) // CAUSE
	if harness.Fixed {
		replies = make(chan series, len(z.backends))
	}
	for _, b := range z.backends {
		go func() {
			replies <- b.Fetch(metric) // CAUSE
		}()
	}
	var gathered []series
	for range z.backends {
		select {
		case reply := <-replies:
			gathered = append(gathered, reply)
		case <-ctx.Done():
			return gathered
		}
	}
	return gathered
}

func (z *zipper) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), renderTimeout)
	defer cancel()
	for _, s := range z.gather(ctx, web.Number(r)) {
		sum := 0.0
		for _, point := range s.points {
			sum += point
		}
		fmt.Fprintln(w, sum/pointsPerSeries)
	}
}

func main() {
	harness.Start(web.Load(web.Route{Path: "/render", Every: 12 * time.Millisecond}))
	z := &zipper{backends: []backend{shard{coldEvery: 2}, shard{coldEvery: 4}, shard{coldEvery: 50}}}
	harness.Spawn("load", web.Serve(z))
	harness.Run()
}
