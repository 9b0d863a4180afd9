// This program replays access-log lines against a tree of accounts and adds up
// the bytes served to each, as fast as it can.
//
// Fault: every line is split into a new slice of fields just to read two of
// them, and the garbage keeps the collector tracing the account tree.
package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type account struct {
	name   string
	parent *account
	served int
}

type meter struct {
	accounts []*account
	columns  func(line string) (who, size string)
}

func pick(line string) (who, size string) {
	fields := strings.SplitN(line, "\t", 40) // want gc-pressure
	return fields[0], fields[1]
}

func pickInPlace(line string) (who, size string) {
	who, line, _ = strings.Cut(line, "\t")
	size, _, _ = strings.Cut(line, "\t")
	return who, size
}

func (m *meter) charge(line string) {
	who, size := m.columns(line)
	id, err := strconv.Atoi(who)
	if err != nil || id >= len(m.accounts) {
		return
	}
	n, err := strconv.Atoi(size)
	if err != nil {
		return
	}
	for a := m.accounts[id]; a != nil; a = a.parent {
		a.served += n
	}
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()

	m := &meter{accounts: make([]*account, 150_000), columns: pick}
	if *fixed {
		m.columns = pickInPlace
	}
	for i := range m.accounts {
		m.accounts[i] = &account{name: "acct-" + strconv.Itoa(i)}
		if i > 0 {
			m.accounts[i].parent = m.accounts[i/100]
		}
	}
	lines := make([]string, 4000)
	for i := range lines {
		lines[i] = fmt.Sprintf("%d\t%d\tGET\t/assets/build/static/chunks/%x.js", rand.IntN(len(m.accounts)), rand.IntN(90_000), rand.Uint64())
	}
	for ctx.Err() == nil {
		for _, line := range lines {
			m.charge(line)
		}
	}
}
