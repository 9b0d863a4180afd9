// This program is a billing service: it writes invoices, keeps an audit log
// and selects the accounts that are overdue.
//
// Faults, the most costly first: the invoice template is parsed for each
// invoice; the audit log is written without a buffer; the selection is
// appended to a slice that starts empty each time.
package main

import (
	"bufio"
	"bytes"
	"flag"
	"io"
	"os"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	fixed = host.FixedFlag()
	cure  = flag.Int("cure", 0, "cure only the fault with this `number`")

	layout = "Invoice {{.ID}}\n" + strings.Repeat(`{{if .Disputed}}{{range $i, $c := .Cents}}{{printf "%3d %8d" $i $c | html}}{{else}}none{{end}}{{end}}`, 6)
	parsed = template.Must(template.New("invoice").Parse(layout))
)

func cured(fault int) bool { return *fixed || *cure == fault }

type account struct {
	ID       int
	Disputed bool
	Cents    [14]int
}

func writeInvoices(out *bytes.Buffer, accounts []account) {
	for i := range accounts {
		t := parsed
		if !cured(1) {
			t = template.Must(template.New("invoice").Parse(layout)) // want 1 repeated-setup
		}
		out.Reset()
		if err := t.Execute(out, &accounts[i]); err != nil {
			panic(err)
		}
	}
}

func audit(log io.Writer, accounts []account) {
	line := make([]byte, 0, 32)
	for i := range accounts {
		line = strconv.AppendInt(append(line[:0], "seen "...), int64(accounts[i].ID), 10)
		host.Must(log.Write(append(line, '\n'))) // want 2 syscall-churn
	}
}

func overdue(accounts, spare []account) []account {
	var due []account
	if cured(3) {
		due = spare[:0]
	}
	for i := range accounts {
		if accounts[i].ID%8 != 0 {
			due = append(due, accounts[i]) // want 3 slice-growth
		}
	}
	return due
}

func main() {
	ctx := host.Start()
	accounts := make([]account, 400_000)
	for i := range accounts {
		accounts[i].ID = i
	}
	file := host.Must(os.CreateTemp("", "trial-audit-"))
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriterSize(file, 64<<10)
	var log io.Writer = file
	if cured(2) {
		log = buffered
	}

	var out bytes.Buffer
	var due []account
	round := 0
	// A round period keeps step with the kernel's tick, which skews the shares in a profile.
	for tick := time.Tick(9700 * time.Microsecond); ctx.Err() == nil; <-tick {
		batch := accounts[round%39*10_000:]
		writeInvoices(&out, batch[:44])
		audit(log, batch[:620])
		due = overdue(batch[:8000], due)
		if round++; round%50 == 0 {
			_ = buffered.Flush()
			host.Must(file.Seek(0, io.SeekStart))
		}
	}
}
