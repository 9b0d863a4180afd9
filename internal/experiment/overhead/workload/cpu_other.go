//go:build !unix

package workload

import "time"

// cpuTime is never called here, since no experiment can start a process.
func cpuTime() time.Duration { return 0 }
