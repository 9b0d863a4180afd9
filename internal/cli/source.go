package cli

import (
	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
)

// sourceFlag is the checkouts that --source names.
type sourceFlag []diagnose.Checkout

func (s *sourceFlag) addFlag(flags *pflag.FlagSet) {
	flags.Func("source", "show lines from the checkout in this `folder`, matched by module path (repeatable)", func(dir string) error {
		c, err := diagnose.OpenCheckout(dir)
		*s = append(*s, c)
		return err
	})
}

func (s sourceFlag) find(f stacks.Frame) (first int, text []string) {
	return diagnose.Declaration(f, s...)
}
