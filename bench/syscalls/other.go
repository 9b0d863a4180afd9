//go:build !linux

package main

import "log"

func main() { log.Fatal("counting system calls needs Linux") }
