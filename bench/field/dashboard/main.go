// Serves a home page made of four database queries, and a profile page made of one.
//
// Symptom: latency
// Kind: slow dependency or query
// Source: https://github.com/go-gitea/gitea/issues/32858
package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	_ "github.com/lib/pq"

	"example.com/field/harness"
	"example.com/field/harness/postgres"
	"example.com/field/harness/web"
)

type store struct{ db *sql.DB }

func (s store) account(ctx context.Context, id int) (v int, err error) {
	err = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT theme FROM account WHERE id=%d", id)).Scan(&v)
	return
}

func (s store) repos(ctx context.Context, id int) (v int, err error) {
	err = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FROM repo WHERE owner=%d", id)).Scan(&v)
	return
}

func (s store) events(ctx context.Context, id int) (v int, err error) {
	err = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FROM event WHERE owner=%d AND NOT gone", id)).Scan(&v) // CAUSE
	return
}

func (s store) notices(ctx context.Context, id int) (v int, err error) {
	err = s.db.QueryRowContext(ctx, fmt.Sprintf("SELECT count(*) FROM notice WHERE owner=%d", id)).Scan(&v)
	return
}

func (s store) home(w http.ResponseWriter, r *http.Request) {
	for _, part := range []func(context.Context, int) (int, error){s.account, s.repos, s.events, s.notices} {
		v, err := part(r.Context(), web.Number(r))
		if web.Failed(w, err) {
			return
		}
		fmt.Fprintln(w, v)
	}
}

func (s store) profile(w http.ResponseWriter, r *http.Request) {
	if v, err := s.account(r.Context(), web.Number(r)); !web.Failed(w, err) {
		fmt.Fprintln(w, v)
	}
}

func main() {
	var indexed atomic.Bool
	harness.Start(
		web.Load(web.Route{Path: "/home", Every: 70 * time.Millisecond}, web.Route{Path: "/profile", Every: 25 * time.Millisecond}),
		postgres.Role(func(q string) (time.Duration, int) {
			if strings.HasPrefix(q, "CREATE INDEX") {
				indexed.Store(true)
			}
			if strings.Contains(q, "FROM event") && !indexed.Load() {
				return 400 * time.Millisecond, 1
			}
			return 2 * time.Millisecond, 1
		}),
	)
	s := store{postgres.Open(50)}
	if harness.Fixed {
		harness.Must(s.db.Exec("CREATE INDEX ON event (owner, gone)"))
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/home", s.home)
	mux.HandleFunc("/profile", s.profile)
	harness.Spawn("load", web.Serve(mux))
	harness.Run()
}
