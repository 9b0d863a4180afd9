package main

import (
	"os/exec"
	"syscall"
)

// endWithParent has the kernel stop the command if the trial dies. A real server has no -for.
func endWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
}
