// This program turns web-hook calls into notifications. It keeps next to
// nothing, and each step allocates a little.
//
// Fault: with so small a live heap the default GOGC starts a collection every
// few megabytes, many times a second. No line is to blame.
package main

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/url"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

type account struct {
	name    *string
	manager *account
}

type notification struct {
	to, subject, preview, link, signature, quoted string
	words, cells                                  []string
	attachment, escaped                           []byte
}

func notify(to *account, body string) *notification {
	n := &notification{to: *to.name}
	n.subject = fmt.Sprintf("[%s] %s", *to.manager.name, body)
	n.preview = "<p>" + body + "</p>"
	n.link = "/events?" + url.Values{"user": {n.to}, "text": {body[:60]}}.Encode()
	n.words = strings.Split(body[:160], " ")
	n.cells = slices.Clone(n.words)
	n.attachment = []byte(body)
	n.escaped = bytes.ReplaceAll(n.attachment, []byte("failed"), []byte("<b>failed</b>"))
	n.signature = hex.EncodeToString(n.attachment[:128])
	n.quoted = base64.StdEncoding.EncodeToString(n.attachment[:256])
	return n
}

func main() {
	fixed := host.FixedFlag()
	ctx := host.Start()
	if *fixed {
		debug.SetGCPercent(1200)
	}
	accounts := make([]*account, 36_000)
	for i := range accounts {
		name := "user" + strconv.Itoa(i)
		accounts[i] = &account{name: &name}
		accounts[i].manager = accounts[rand.IntN(i+1)]
	}
	body := strings.Repeat("The nightly build of the payments service failed in step 4. ", 8)
	outbox := make([]*notification, 16)
	for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
		for i := range 100 {
			outbox[i%len(outbox)] = notify(accounts[rand.IntN(len(accounts))], body)
		}
	}
}
