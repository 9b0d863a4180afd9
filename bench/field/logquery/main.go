// Searches chunks of logs from an object store for the first 100 matching lines.
//
// Symptom: memory
// Kind: too much held at once
// Source: https://github.com/grafana/loki/issues/613
package main

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

const chunksInRange, limit = 200, 100

type querier struct {
	bucket string
	client *http.Client
	busy   *atomic.Bool
}

func (q querier) chunk(id int) []byte {
	resp, err := q.client.Get(fmt.Sprintf("http://%s/chunk/%d", q.bucket, id))
	if err != nil {
		return nil
	}
	defer resp.Body.Close()
	data := make([]byte, resp.ContentLength)
	if _, err := io.ReadFull(resp.Body, data); err != nil {
		return nil
	}
	return data
}

func (q querier) open() func(id int) []byte {
	if harness.Fixed {
		return q.chunk
	}
	var all [][]byte
	for id := range chunksInRange {
		all = append(all, q.chunk(id)) // CAUSE
	}
	return func(id int) []byte { return all[id] }
}

func (q querier) search(w http.ResponseWriter, r *http.Request) {
	if !q.busy.CompareAndSwap(false, true) { // one query at a time keeps the case under 1 GB on a crowded machine
		w.WriteHeader(http.StatusTooManyRequests)
		return
	}
	defer q.busy.Store(false)
	get, found := q.open(), 0
	for id := 0; id < chunksInRange && found < limit; id++ {
		for line := range bytes.Lines(get(id)) {
			if found < limit && bytes.Contains(line, []byte("panic")) {
				found++
				_, _ = w.Write(line)
			}
		}
	}
}

// bucket serves 1 MB chunks with 50 matching lines in each.
func bucket() {
	part := append(bytes.Repeat([]byte("level=info msg=served path=/ code=200 bytes=1234\n"), 427), "level=error msg=panic\n"...)
	body := bytes.Repeat(part, 50)
	fmt.Println(web.Serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		time.Sleep(6 * time.Millisecond)
		w.Header().Set("Content-Length", fmt.Sprint(len(body)))
		_, _ = w.Write(body)
	})))
}

func main() {
	harness.Start(
		harness.Role{Name: "bucket", Run: bucket},
		web.Load(web.Route{Path: "/search", Every: 2 * time.Second}),
	)
	q := querier{harness.Spawn("bucket", ""), web.NewClient(30 * time.Second), new(atomic.Bool)}
	harness.Spawn("load", web.Serve(http.HandlerFunc(q.search)))
	harness.Run()
}
