// Package inputs holds the plugins that take measurements.
package inputs

import (
	"database/sql"
	"time"

	_ "github.com/lib/pq" // Registers the driver.

	"example.com/field/harness"
)

// A Plugin passes its present measurements to add.
type Plugin interface {
	Gather(add func(name string, value int)) error
}

// Uptime measures how long the agent has run.
type Uptime struct{ Since time.Time }

// Gather implements Plugin.
func (u Uptime) Gather(add func(string, int)) error {
	add("uptime", int(time.Since(u.Since).Seconds()))
	return nil
}

// Postgres measures how many clients a database has.
type Postgres struct{ URL string }

// Gather implements Plugin.
func (p Postgres) Gather(add func(string, int)) error {
	db, err := sql.Open("postgres", p.URL) // CAUSE
	if err != nil {
		return err
	}
	if harness.Fixed {
		defer db.Close()
	}
	var clients int
	if err := db.QueryRow("SELECT count(*) FROM pg_stat_activity").Scan(&clients); err != nil {
		return err
	}
	add("postgres_clients", clients)
	return nil
}
