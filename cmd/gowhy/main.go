// Command gowhy tells why a Go program burns CPU or runs slow, and shows the line.
package main

import (
	"os"

	"github.com/gowhy/gowhy/internal/cli"
)

func main() { os.Exit(cli.Main(os.Args[1:])) }
