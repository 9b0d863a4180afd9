package cli

import (
	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/analyze/source"
)

// sourceFlag is the checkouts that --source names.
type sourceFlag []source.Checkout

func (s *sourceFlag) addFlag(flags *pflag.FlagSet) {
	flags.Func("source", "show lines from the checkout in this `folder`, matched by module path (repeatable)", appendInto((*[]source.Checkout)(s), source.OpenCheckout))
}
