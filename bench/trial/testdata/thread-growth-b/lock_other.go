//go:build !unix

package main

import "os"

func lock(*os.File) { panic("this program needs flock") }
