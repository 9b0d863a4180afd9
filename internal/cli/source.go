package cli

import (
	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose"
)

// sourceFlag is the checkouts that --source names.
type sourceFlag []diagnose.Checkout

func (s *sourceFlag) addFlag(flags *pflag.FlagSet) {
	flags.Func("source", "show lines from the checkout in this `folder`, matched by module path (repeatable)", appendInto((*[]diagnose.Checkout)(s), diagnose.OpenCheckout))
}

func (s sourceFlag) find(f stacks.Frame) (first int, text []string) {
	return diagnose.Declaration(f, s...)
}
