// Decides which files go into a backup, and fingerprints those.
//
// Symptom: cpu
// Kind: scan grows with data
// Source: https://github.com/rclone/rclone/issues/2779
// Lead: regexp|regular expression
package main

import (
	"crypto/md5"
	"fmt"
	"path"
	"regexp"

	"example.com/field/harness"
)

type policy struct {
	rules []*regexp.Regexp
	kinds map[string]bool
}

func load() *policy {
	p := &policy{kinds: map[string]bool{}}
	for i := range 500 {
		ext := fmt.Sprintf(".x%03d", i)
		p.rules = append(p.rules, regexp.MustCompile(`(^|/)[^/]*`+regexp.QuoteMeta(ext)+`$`))
		p.kinds[ext] = true
	}
	return p
}

func (p *policy) wanted(name string) bool {
	if harness.Fixed {
		return !p.kinds[path.Ext(name)]
	}
	for _, r := range p.rules { // CAUSE
		if r.MatchString(name) { // CAUSE
			return false
		}
	}
	return true
}

var content = make([]byte, 64<<10)

func visit(p *policy, name string) {
	if p.wanted(name) {
		sum := md5.Sum(content)
		harness.Sink.Add(int64(sum[0]))
	}
}

func main() {
	harness.Start()
	p := load()
	go harness.Pace(300, func(n int) { visit(p, fmt.Sprintf("home/docs/%d/report-%d.x%03d", n%97, n, n%1000)) })
	harness.Run()
}
