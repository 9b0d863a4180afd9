package main

import (
	"fmt"
	"os/exec"
	"syscall"
	"time"
)

// stopGrace is how long a process has to clean up after SIGTERM, before it is killed.
const stopGrace = 5 * time.Second

// A process is a field program or a server that the trial has started.
type process struct {
	cmd    *exec.Cmd
	exited chan struct{}
}

func startProcess(cmd *exec.Cmd) (*process, error) {
	endWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, exited: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // stop reads the outcome from cmd.ProcessState
		close(p.exited)
	}()
	return p, nil
}

// stop ends the process and waits for it. It is an error if the process had already ended.
func (p *process) stop() error {
	select {
	case <-p.exited:
		return fmt.Errorf("it ended early (%s)", p.cmd.ProcessState)
	default:
	}
	_ = p.cmd.Process.Signal(syscall.SIGTERM)
	select {
	case <-p.exited:
	case <-time.After(stopGrace):
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
	return nil
}
