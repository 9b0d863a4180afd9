package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"example.com/field/harness"
)

type outcome struct{ Deleted int }

// serveDelete is the replica. It sends blanks until the batch is done, to keep the connection alive.
func serveDelete(w http.ResponseWriter, r *http.Request) {
	keepAlive := func() error {
		fmt.Fprint(w, " ")
		return http.NewResponseController(w).Flush()
	}
	// Once the reply has begun, net/http discards the request's body, so the batch never arrives.
	if !harness.Fixed && keepAlive() != nil { // CAUSE
		return
	}
	done := make(chan outcome, 1)
	var versions []string
	if json.NewDecoder(r.Body).Decode(&versions) == nil {
		done <- outcome{Deleted: len(versions)}
	}
	for {
		select {
		case result := <-done:
			_ = json.NewEncoder(w).Encode(result) // the client may have gone
			return
		case <-time.After(10 * time.Second):
			if keepAlive() != nil {
				return
			}
		}
	}
}
