// Serves objects that it fetches from a storage node.
//
// Symptom: latency
// Kind: connection pool
// Source: https://github.com/minio/minio/pull/10438
package main

import (
	"bytes"
	"context"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

type objectStore interface {
	Get(ctx context.Context, name string) ([]byte, error)
}

type remoteStore struct {
	client  *http.Client
	address string
}

func newRemoteStore(address string) *remoteStore {
	transport := &http.Transport{
		MaxIdleConnsPerHost: 64,
		MaxConnsPerHost:     2, // CAUSE
	}
	if harness.Fixed {
		transport.MaxConnsPerHost = 0
	}
	return &remoteStore{client: &http.Client{Transport: transport}, address: address}
}

func (s *remoteStore) Get(ctx context.Context, name string) ([]byte, error) {
	req := harness.Must(http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.address+"/"+name, nil))
	resp, err := s.client.Do(req) // CAUSE
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	return io.ReadAll(resp.Body)
}

func objectHandler(store objectStore) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		object, err := store.Get(r.Context(), fmt.Sprint("object-", web.Number(r)))
		if web.Failed(w, err) {
			return
		}
		w.Header().Set("ETag", fmt.Sprintf(`"%08x"`, crc32.ChecksumIEEE(object)))
		_, _ = w.Write(object) // the client may have gone
	}
}

// readFromDisk is the storage node, which can serve any number of reads at once.
func readFromDisk(w http.ResponseWriter, r *http.Request) {
	time.Sleep(25 * time.Millisecond)
	_, _ = w.Write(bytes.Repeat([]byte(r.URL.Path), 100)) // the client may have gone
}

func main() {
	harness.Start(
		harness.Role{Name: "storage", Run: func() { fmt.Println(web.Serve(http.HandlerFunc(readFromDisk))) }},
		web.Load(web.Route{Path: "/object", Every: 8 * time.Millisecond}),
	)
	store := newRemoteStore(harness.Spawn("storage", ""))
	harness.Spawn("load", web.Serve(objectHandler(store)))
	harness.Run()
}
