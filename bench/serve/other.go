//go:build !linux

package main

import "log"

func main() { log.Fatal("serve's benchmark needs Linux") }
