//go:build !unix

package trigger

import "os"

func giveToOwnerOf(string, *os.File) {}
