package main

import (
	"net/http"
	"path"
	"slices"

	"github.com/gorilla/handlers"

	"example.com/field/harness"
)

type middleware func(http.Handler) http.Handler

// chain wraps a handler so that the first layer sees a request first.
func chain(handler http.Handler, layers ...middleware) http.Handler {
	for _, wrap := range slices.Backward(layers) {
		handler = wrap(handler)
	}
	return handler
}

func countRequests(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		harness.Sink.Add(1)
		next.ServeHTTP(w, r)
	})
}

func secureHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("X-Frame-Options", "DENY")
		next.ServeHTTP(w, r)
	})
}

func negotiateEncoding(next http.Handler) http.Handler {
	encoded := handlers.CompressHandler(next) // CAUSE
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if harness.Fixed && path.Ext(r.URL.Path) == ".jpg" {
			next.ServeHTTP(w, r)
			return
		}
		encoded.ServeHTTP(w, r) // CAUSE
	})
}
