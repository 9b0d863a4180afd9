// Parses scraped metrics in a pool of workers, and rewrites their labels before storing them.
//
// Symptom: cpu
// Kind: scan grows with data
// Source: https://github.com/VictoriaMetrics/VictoriaMetrics/issues/3466
// Lead: linear|slices\.(Contains|Index)|DropListed|string compar|compar\w+ strings
package main

import (
	"fmt"
	"strings"

	"example.com/field/harness"
	"example.com/field/scraper/relabel"
)

func metricName(id int) string { return fmt.Sprintf("app_queue_%05d_total", id) }

func scrapePage(target int) string {
	var page strings.Builder
	for i := range 100 {
		fmt.Fprintf(&page, "__name__=%s,host=node%d,zone=a\n", metricName(target*100+i), target)
	}
	return page.String()
}

func parse(line string) relabel.Labels {
	var labels relabel.Labels
	for pair := range strings.SplitSeq(strings.TrimSpace(line), ",") {
		name, value, _ := strings.Cut(pair, "=")
		labels = append(labels, relabel.Label{Name: name, Value: value})
	}
	return labels
}

func work(pages <-chan string, rules relabel.Chain) {
	for page := range pages {
		for line := range strings.Lines(page) {
			harness.Sink.Add(int64(len(rules.Apply(parse(line)))))
		}
	}
}

func main() {
	harness.Start()
	var unwanted []string
	for id := range 9000 {
		unwanted = append(unwanted, metricName(id*11))
	}
	rules := relabel.Chain{
		relabel.Rename{From: "host", To: "instance"},
		relabel.NewDropListed("__name__", unwanted),
	}
	targets := make([]string, 50)
	for i := range targets {
		targets[i] = scrapePage(i)
	}
	pages := make(chan string, 4)
	for range 4 {
		go work(pages, rules)
	}
	go harness.Pace(110, func(n int) { pages <- targets[n%len(targets)] })
	harness.Run()
}
