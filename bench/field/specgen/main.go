// Writes an API description from the routes and types of a code base, again at each change.
//
// Symptom: cpu
// Kind: scan grows with data
// Source: https://github.com/ehabterra/apispec/issues/495
// Lead: map (iter|walk|scan)|(iterat|walk|scan|rang)\w* (over |of |through )?(a |the )?(whole )?map|findType
package main

import (
	"encoding/json"
	"fmt"

	"example.com/field/harness"
)

const (
	typeCount  = 20_000
	routeCount = 12
)

type operation struct {
	Path     string
	Request  []string
	Response []string
}

type generator struct{ index *index }

func (g generator) schema(name string) []string {
	decl := g.index.findType(name) // CAUSE
	if decl == nil {
		return nil
	}
	return decl.fields
}

func (g generator) describe(change int) []byte {
	operations := make([]operation, routeCount)
	for i := range operations {
		id := (change*routeCount + i) * 31
		operations[i] = operation{
			Path:     fmt.Sprintf("/v1/resource%d", i),
			Request:  g.schema(typeName(id)),
			Response: g.schema(typeName(id + 1)),
		}
	}
	return harness.Must(json.Marshal(operations))
}

func typeName(id int) string { return fmt.Sprintf("Model%05d", id%typeCount) }

func main() {
	harness.Start()
	g := generator{index: newIndex()}
	for id := range typeCount {
		g.index.add(&typeDecl{pkg: fmt.Sprint("api/group", id%90), name: typeName(id), fields: []string{"id", "name", "created"}})
	}
	go harness.Pace(50, func(n int) { harness.Sink.Add(int64(len(g.describe(n)))) })
	harness.Run()
}
