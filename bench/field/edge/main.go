// Serves a shop's pages and photos behind a chain of middleware.
//
// Symptom: cpu
// Kind: costly encoding
// Source: https://github.com/traefik/traefik/issues/1908
// Lead: gzip|compress|flate
package main

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

type site struct{ photo []byte }

func (s *site) servePhoto(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "image/jpeg")
	_, _ = w.Write(s.photo) // CAUSE
}

func (s *site) servePage(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "text/html")
	for i := range 40 {
		fmt.Fprintf(w, "<li><a href=\"/item/%d\">Item %d</a></li>\n", web.Number(r)+i, i)
	}
}

func main() {
	harness.Start(web.Load(
		web.Route{Path: "/photos/front.jpg", Every: 27 * time.Millisecond},
		web.Route{Path: "/items", Every: 110 * time.Millisecond},
	))
	s := &site{photo: make([]byte, 400<<10)}
	harness.Must(rand.Read(s.photo)) // as dense as a JPEG
	mux := http.NewServeMux()
	mux.HandleFunc("/photos/", s.servePhoto)
	mux.HandleFunc("/items", s.servePage)
	harness.Spawn("load", web.Serve(chain(mux, countRequests, secureHeaders, negotiateEncoding)))
	harness.Run()
}
