//go:build !linux

package main

import "log"

func takeRole() { log.Fatal("this program needs Linux") }

func startBatchJob(bool) (stop func()) { return func() {} }
