//go:build !linux

package main

import "log"

func main() { log.Fatal("topid's benchmark needs Linux") }
