// Bare links as little as a Go program can, and no pprof. It says that it has started, and waits.
package main

import "syscall"

func main() {
	syscall.Write(1, []byte("{}\n"))
	syscall.Read(0, make([]byte, 1))
}
