// This program renders forum comments as HTML and computes an ETag for each.
//
// Fault: it builds a new strings.Replacer for every comment, and the library
// allocates a lookup table of several kilobytes inside each one.
package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/gowhy/gowhy/bench/trial/testdata/host"
)

var (
	fixed   = host.FixedFlag()
	escapes = []string{"&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;"}
	shared  = strings.NewReplacer(escapes...)
)

type comment struct {
	author, text string
	etag         [sha256.Size]byte
}

func (c *comment) render(page *bytes.Buffer) {
	escaper := shared
	if !*fixed {
		escaper = strings.NewReplacer(escapes...)
	}
	page.Reset()
	page.WriteString("<article><h3>")
	page.WriteString(c.author)
	page.WriteString("</h3><p>")
	host.Must(escaper.WriteString(page, c.text)) // want gc-pressure
	page.WriteString("</p></article>")
	c.etag = sha256.Sum256(page.Bytes())
}

func main() {
	ctx := host.Start()
	comments := make([]*comment, 10000)
	for i := range comments {
		line := fmt.Sprintf("On build %d the check a < b fails when both are empty, and I cannot see why. ", i)
		comments[i] = &comment{author: fmt.Sprint("user", i%700), text: strings.Repeat(line, 8)}
	}
	var page bytes.Buffer
	poll := time.NewTicker(10 * time.Millisecond)
	for next := 0; ctx.Err() == nil; <-poll.C {
		for range 500 {
			comments[next%len(comments)].render(&page)
			next++
		}
	}
}
