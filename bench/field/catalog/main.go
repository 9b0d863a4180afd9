// Answers queries for the instances of a service, joined with the nodes that they run on.
//
// Symptom: cpu
// Kind: allocation
// Source: https://github.com/hashicorp/consul/pull/2308
// Lead: growslice|append|prealloc|slice grow|grow\w* (a |the )?slice|serviceNodes
package main

import (
	"fmt"
	"sync"

	"example.com/field/harness"
)

type node struct {
	name       string
	address    string
	datacenter string
	meta       map[string]string
}

type instance struct {
	id      string
	node    *node
	tags    []string
	port    int
	passing bool
}

type serviceNode struct {
	node     node
	instance instance
}

type store struct {
	mu       sync.RWMutex
	services map[string][]instance
}

func (s *store) register(service string, in instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.services[service] = append(s.services[service], in)
}

func (s *store) setHealth(service string, n int, passing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	instances := s.services[service]
	instances[n%len(instances)].passing = passing
}

func (s *store) serviceNodes(service string) []serviceNode {
	s.mu.RLock()
	defer s.mu.RUnlock()
	instances := s.services[service]
	var results []serviceNode // CAUSE
	if harness.Fixed {
		results = make([]serviceNode, 0, len(instances))
	}
	for _, in := range instances {
		results = append(results, serviceNode{node: *in.node, instance: in}) // CAUSE
	}
	return results
}

func countPassing(results []serviceNode) int64 {
	var passing int64
	for i := range results {
		if results[i].instance.passing {
			passing++
		}
	}
	return passing
}

func main() {
	harness.Start()
	s := &store{services: map[string][]instance{}}
	for i := range 12_000 {
		host := &node{name: fmt.Sprint("node-", i), address: fmt.Sprintf("node-%d.example", i), datacenter: "east", meta: map[string]string{"rack": "a"}}
		s.register("web", instance{id: fmt.Sprint("web-", i), node: host, tags: []string{"v2"}, port: 8080, passing: true})
	}
	go harness.Pace(200, func(n int) { s.setHealth("web", n, n%9 != 0) })
	go harness.Pace(26, func(int) { harness.Sink.Add(countPassing(s.serviceNodes("web"))) })
	harness.Run()
}
