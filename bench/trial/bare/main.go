// Command bare runs one demo case by itself. Built with -tags nopprof, it links no profiler at all.
//
//	bare [-fixed] CASE
package main

import (
	"flag"
	"log"
	"os"

	"github.com/gowhy/gowhy/internal/demo"
)

func main() {
	fixed := flag.Bool("fixed", false, "run the case's healthy twin")
	flag.Parse()
	c, ok := demo.Find(flag.Arg(0))
	if !ok {
		log.Fatalf("there is no demo %q", flag.Arg(0))
	}
	if err := c.Serve(*fixed, os.Stdin, os.Stdout); err != nil {
		log.Fatal(err)
	}
}
