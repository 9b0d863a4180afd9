// Deletes old versions of objects from a replica, a batch for each request.
//
// Symptom: latency
// Kind: peer never answers, no deadline
// Source: https://github.com/minio/minio/pull/13087
package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

const batchSize = 50

type replica struct {
	client  *http.Client
	address string
}

func (p *replica) deleteVersions(versions []string) (int, error) {
	batch := harness.Must(json.Marshal(versions))
	resp, err := p.client.Post("http://"+p.address+"/delete", "application/json", bytes.NewReader(batch)) // CAUSE
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	var result outcome
	err = json.NewDecoder(resp.Body).Decode(&result) // CAUSE
	return result.Deleted, err
}

func (p *replica) prune(w http.ResponseWriter, r *http.Request) {
	versions := make([]string, batchSize)
	for i := range versions {
		versions[i] = fmt.Sprintf("photos/%d@v%d", web.Number(r), i)
	}
	deleted, err := p.deleteVersions(versions)
	if !web.Failed(w, err) {
		fmt.Fprintln(w, deleted)
	}
}

func (p *replica) status(w http.ResponseWriter, _ *http.Request) {
	fmt.Fprintln(w, "replicating to", p.address)
}

func main() {
	harness.Start(
		harness.Role{Name: "replica", Run: func() { fmt.Println(web.Serve(http.HandlerFunc(serveDelete))) }},
		web.Load(
			web.Route{Path: "/prune", Every: 70 * time.Millisecond},
			web.Route{Path: "/status", Every: 40 * time.Millisecond},
		),
	)
	var timeout time.Duration // none: a large batch may take long
	if harness.Fixed {
		timeout = 3 * time.Second
	}
	p := &replica{client: web.NewClient(timeout), address: harness.Spawn("replica", "")}
	mux := http.NewServeMux()
	mux.HandleFunc("/prune", p.prune)
	mux.HandleFunc("/status", p.status)
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
