//go:build !unix

package main

import "log"

func main() { log.Fatal("diagnose's benchmark needs Unix") }
