package process

import "syscall"

// rssUnit is the size in bytes of a unit of ru_maxrss.
const rssUnit = 1

// A tree is always nil here. macOS has no /proc and no way to adopt orphans, so the
// figures are those of wait4, and the tree is reached through its process group.
type tree struct{}

func watchTree() *tree           { return nil }
func (*tree) look() (busy bool)  { return false }
func (*tree) alive() int         { return 0 }
func (*tree) pids() []int        { return nil }
func (*tree) read(Usage) Reading { return Reading{} }
func (*tree) complete(*Usage)    {}

func adoptOrphans() bool    { return false }
func rssFloor(launch) int64 { return 0 }
func pin(int, []int) error  { return errNoPinning }

func ownNice() int {
	nice, _ := syscall.Getpriority(syscall.PRIO_PROCESS, 0)
	return nice
}
