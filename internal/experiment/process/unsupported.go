//go:build !linux && !darwin

package process

import (
	"errors"
	"os/exec"
)

func supervisorCommand() (*exec.Cmd, error) {
	return nil, errors.New("running commands needs Linux or macOS; benchmark files and captures can be compared anywhere")
}

func killGroupOf(int) {}
