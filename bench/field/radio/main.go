// Passes recorded radio calls to the listeners who are tuned in.
//
// Symptom: latency
// Kind: deadlock
// Source: https://github.com/chuot/rdio-scanner/issues/177
package main

import (
	"fmt"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

// listen plays some calls, and then goes away without a word.
func listen(l *listener, calls int) {
	for range calls {
		harness.Sink.Add(int64(len(<-l.calls)))
	}
	l.gone.Store(true)
}

func main() {
	harness.Start(web.Load(
		web.Route{Path: "/upload", Every: 50 * time.Millisecond},
		web.Route{Path: "/tune", Every: 150 * time.Millisecond},
		web.Route{Path: "/systems", Every: 50 * time.Millisecond},
	))
	tunedIn := &audience{listeners: map[*listener]bool{}}
	mux := http.NewServeMux()
	mux.HandleFunc("/upload", func(w http.ResponseWriter, r *http.Request) {
		tunedIn.broadcast(fmt.Sprintf("call %d on talkgroup %d", web.Number(r), web.Number(r)%12))
		w.WriteHeader(http.StatusAccepted)
	})
	mux.HandleFunc("/tune", func(w http.ResponseWriter, _ *http.Request) {
		l := &listener{calls: make(chan string, 16)}
		tunedIn.add(l)
		go listen(l, 10)
		w.WriteHeader(http.StatusCreated)
	})
	mux.HandleFunc("/systems", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintln(w, "fire, harbour, transit")
	})
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
