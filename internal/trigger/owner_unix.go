//go:build unix

package trigger

import (
	"os"
	"syscall"
)

// giveToOwnerOf lets a server that runs as the folder's owner read what root has captured. Only root may do so.
func giveToOwnerOf(folder string, file *os.File) {
	if info, err := os.Stat(folder); err == nil && os.Geteuid() == 0 {
		if owner, ok := info.Sys().(*syscall.Stat_t); ok {
			_ = file.Chown(int(owner.Uid), int(owner.Gid)) // where the file system refuses, the capture stays root's
		}
	}
}
