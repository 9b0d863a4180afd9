package cli

import (
	"context"
	"os"

	"github.com/gowhy/gowhy/internal/capture"
	"github.com/gowhy/gowhy/internal/collect"
)

// replicas is collect for a command that reads each of several targets by itself.
func (t *targetFlags) replicas(args []string) ([]*capture.Capture, error) {
	if collect.AnyLive(args) {
		c, err := t.collect(args)
		return []*capture.Capture{c}, err
	}
	o := t.Options
	o.Stdin = os.Stdin
	return collect.Replicas(context.Background(), args, o)
}
