//go:build !linux

package monitor

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func runCommand(*config) (int, error) {
	return exitFailed, fmt.Errorf("watching a command needs Linux, and this is %s", runtime.GOOS)
}

func schedulerTick() time.Duration { return statTick }

func readKernel() kernel { return kernel{} }

func shellCommand(ctx context.Context, script string) *exec.Cmd {
	return exec.CommandContext(ctx, "sh", "-c", script)
}

func isTerminal(*os.File) bool { return false }
