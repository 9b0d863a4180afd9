//go:build !linux

package overhead

import "errors"

func sample(int) (stop func(), err error) { return nil, errors.New("perf events need Linux") }
