// Removes projects, with a transaction around each request.
//
// Symptom: latency
// Kind: connection pool
// Source: https://github.com/goharbor/harbor/issues/15649
package main

import (
	"context"
	"database/sql"
	"fmt"
	"net/http"
	"time"

	_ "github.com/lib/pq"

	"example.com/field/harness"
	"example.com/field/harness/postgres"
	"example.com/field/harness/web"
)

type txKey struct{}

type core struct{ db *sql.DB }

func (c core) wrap(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		tx, err := c.db.Begin()
		if web.Failed(w, err) {
			return
		}
		defer func() { _ = tx.Commit() }()
		next(w, r.WithContext(context.WithValue(r.Context(), txKey{}, tx)))
	}
}

func (c core) erase(tx *sql.Tx, id int) (err error) {
	q := fmt.Sprintf("UPDATE project SET gone=true WHERE id=%d", id)
	if harness.Fixed {
		_, err = tx.Exec(q)
	} else {
		_, err = c.db.Exec(q) // CAUSE
	}
	return err
}

func (c core) remove(w http.ResponseWriter, r *http.Request) {
	tx := r.Context().Value(txKey{}).(*sql.Tx)
	var owner int
	if !web.Failed(w, tx.QueryRow(fmt.Sprintf("SELECT owner FROM project WHERE id=%d", web.Number(r))).Scan(&owner)) {
		web.Failed(w, c.erase(tx, web.Number(r)))
	}
}

func main() {
	harness.Start(
		web.Load(web.Route{Path: "/remove", Every: 50 * time.Millisecond}, web.Route{Path: "/remove", Every: 3 * time.Second, Burst: 30}),
		postgres.Role(func(string) (time.Duration, int) { return 3 * time.Millisecond, 1 }),
	)
	c := core{postgres.Open(10)}
	harness.Spawn("load", web.Serve(c.wrap(c.remove)))
	harness.Run()
}
