// Gathers measurements from its input plugins, and writes them as lines.
//
// Symptom: memory
// Kind: resource not closed
// Source: https://github.com/influxdata/telegraf/pull/1099
package main

import (
	"fmt"
	"time"

	"example.com/field/collector/inputs"
	"example.com/field/harness"
	"example.com/field/harness/postgres"
)

func gatherAll(plugins []inputs.Plugin) {
	var lines []byte
	add := func(name string, value int) {
		lines = fmt.Appendf(lines, "%s value=%di %d\n", name, value, time.Now().UnixNano())
	}
	for _, plugin := range plugins {
		harness.Check(plugin.Gather(add))
	}
	harness.Sink.Add(int64(len(lines)))
}

func main() {
	database := postgres.Role(func(string) (time.Duration, int) { return 0, 1 })
	harness.Start(database)
	plugins := []inputs.Plugin{
		inputs.Uptime{Since: time.Now()},
		inputs.Postgres{URL: "postgres://app:app@" + harness.Spawn(database.Name, "") + "/app?sslmode=disable"},
	}
	go harness.Pace(50, func(int) { gatherAll(plugins) })
	harness.Run()
}
