// Sends traversals to a graph database over a WebSocket.
//
// Symptom: cpu
// Kind: idle spin
// Source: https://github.com/qasaur/gremgo/issues/9
// Lead: busy-loop
package main

import (
	"fmt"
	"net/http"

	"github.com/gorilla/websocket"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

// answer is the database's side of a connection.
func answer(w http.ResponseWriter, r *http.Request) {
	var upgrader websocket.Upgrader
	conn := harness.Must(upgrader.Upgrade(w, r, nil))
	defer conn.Close()
	for {
		var q query
		if conn.ReadJSON(&q) != nil {
			return
		}
		if conn.WriteJSON(result{ID: q.ID, Vertices: []int{q.ID, q.ID + 1, q.ID + 2}}) != nil {
			return
		}
	}
}

func main() {
	harness.Start(harness.Role{Name: "database", Run: func() {
		fmt.Println(web.Serve(http.HandlerFunc(answer)))
	}})
	c := dial(harness.Spawn("database", ""))
	go harness.Pace(100, func(n int) {
		c.requests <- query{ID: n, Script: fmt.Sprintf("g.V(%d).out('knows')", n)}
	})
	harness.Run()
}
