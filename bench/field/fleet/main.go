// Counts, again and again, how many applications each cluster holds.
//
// Symptom: cpu
// Kind: recomputed each call
// Source: https://github.com/argoproj/argo-cd/issues/25517
// Lead: json
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"example.com/field/harness"
)

type cluster struct {
	Name, Server, Token string
	CA                  []byte
	Namespaces          []string
	Labels              map[string]string
}

type catalog struct {
	secrets map[string]string
	known   map[string]*cluster
}

func (c *catalog) destination(name string) *cluster {
	if cl := c.known[name]; harness.Fixed && cl != nil {
		return cl
	}
	raw := harness.Must(base64.StdEncoding.DecodeString(c.secrets[name])) // CAUSE
	cl := new(cluster)
	if err := json.Unmarshal(raw, cl); err != nil { // CAUSE
		panic(err)
	}
	c.known[name] = cl
	return cl
}

type app struct{ name, target string }

func census(c *catalog, apps []app, server string) (count int) {
	for _, a := range apps {
		if c.destination(a.target).Server == server { // CAUSE
			count++
		}
	}
	return count
}

func main() {
	harness.Start()
	c := &catalog{map[string]string{}, map[string]*cluster{}}
	for i := range 40 {
		cl := cluster{fmt.Sprint("c", i), fmt.Sprint("server-", i), strings.Repeat("t", 600), make([]byte, 1100),
			[]string{"default", "web", "jobs"}, map[string]string{"env": "prod", "zone": "b"}}
		c.secrets[cl.Name] = base64.StdEncoding.EncodeToString(harness.Must(json.Marshal(cl)))
	}
	var apps []app
	for i := range 500 {
		apps = append(apps, app{fmt.Sprint("app", i), fmt.Sprint("c", i%40)})
	}
	go harness.Pace(23, func(n int) { harness.Sink.Add(int64(census(c, apps, fmt.Sprint("server-", n%40)))) })
	harness.Run()
}
