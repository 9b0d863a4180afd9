// Serves the news feed and the repository list of a code host.
//
// Symptom: latency
// Kind: slow dependency or query
// Source: https://github.com/go-gitea/gitea/issues/33582
package main

import (
	"encoding/json"
	"net/http"
	"strings"
	"time"

	_ "github.com/lib/pq"

	"example.com/field/activity/models"
	"example.com/field/harness"
	"example.com/field/harness/postgres"
	"example.com/field/harness/web"
)

// plan makes a query slow if no index can serve it.
func plan(query string) (time.Duration, int) {
	if strings.Contains(query, " OR ") {
		return 650 * time.Millisecond, 20
	}
	return 2 * time.Millisecond, 20
}

type server struct{ store *models.Store }

func (s server) feed(w http.ResponseWriter, r *http.Request) {
	teams, err := s.store.Teams(r.Context(), web.Number(r))
	if web.Failed(w, err) {
		return
	}
	actions, err := s.store.Actions(r.Context(), web.Number(r)) // CAUSE
	if web.Failed(w, err) {
		return
	}
	web.Failed(w, json.NewEncoder(w).Encode(map[string][]int{"teams": teams, "actions": actions}))
}

func (s server) repositories(w http.ResponseWriter, r *http.Request) {
	repositories, err := s.store.Repositories(r.Context(), web.Number(r))
	if web.Failed(w, err) {
		return
	}
	web.Failed(w, json.NewEncoder(w).Encode(repositories))
}

func main() {
	harness.Start(postgres.Role(plan), web.Load(
		web.Route{Path: "/feed", Every: 60 * time.Millisecond},
		web.Route{Path: "/repositories", Every: 25 * time.Millisecond},
	))
	s := server{store: &models.Store{DB: postgres.Open(60)}}
	mux := http.NewServeMux()
	mux.HandleFunc("/feed", s.feed)
	mux.HandleFunc("/repositories", s.repositories)
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
