// Finds the node with the most room for each new pod.
//
// Symptom: cpu
// Kind: recomputed each call
// Source: https://github.com/kubernetes/kubernetes/issues/18126
// Lead: \bround|math/big|big[- .](number|int)|\binf\.|milliValue
package main

import (
	"fmt"

	"example.com/field/harness"
)

type pod struct{ cpu, memory *quantity }

type node struct {
	cpu, memory int64 // capacity, in thousandths
	pods        []pod
}

// requested returns what the node's pods have asked for.
func (n *node) requested() (cpu, memory int64) {
	for _, p := range n.pods {
		cpu += p.cpu.milliValue()       // CAUSE
		memory += p.memory.milliValue() // CAUSE
	}
	return cpu, memory
}

type priority func(n *node, incoming pod) int64

func leastRequested(n *node, incoming pod) int64 {
	cpu, memory := n.requested()
	freeCPU := n.cpu - cpu - incoming.cpu.milliValue()
	freeMemory := n.memory - memory - incoming.memory.milliValue()
	return 50*freeCPU/n.cpu + 50*freeMemory/n.memory
}

func fewestPods(n *node, _ pod) int64 { return -int64(len(n.pods)) }

type scheduler struct {
	nodes      []*node
	priorities []priority
}

func (s *scheduler) choose(incoming pod) *node {
	var best *node
	var bestScore int64
	for _, n := range s.nodes {
		var score int64
		for _, rate := range s.priorities {
			score += rate(n, incoming)
		}
		if best == nil || score > bestScore {
			best = n
			bestScore = score
		}
	}
	return best
}

func newPod(id int) pod {
	return pod{cpu: parseQuantity(fmt.Sprintf("0.%04d", 1000+id%4000)), memory: parseQuantity(fmt.Sprintf("1.%04d", id%9000))}
}

func main() {
	harness.Start()
	s := &scheduler{priorities: []priority{leastRequested, fewestPods}}
	for i := range 200 {
		n := &node{cpu: 32_000, memory: 128_000}
		for j := range 30 {
			n.pods = append(n.pods, newPod(i*30+j))
		}
		s.nodes = append(s.nodes, n)
	}
	go harness.Pace(50, func(id int) {
		incoming := newPod(id)
		chosen := s.choose(incoming)
		chosen.pods[id%len(chosen.pods)] = incoming // takes the place of one that has finished
	})
	harness.Run()
}
