// Topid prints the CPU and memory of processes and threads at intervals, at a
// small fraction of the cost of top. Run "topid -h" for its flags.
package main

import (
	"os"

	"github.com/gowhy/gowhy/internal/monitor"
)

func main() { os.Exit(monitor.Main(os.Args[1:])) }
