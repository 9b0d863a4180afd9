package evidence

import (
	"testing"

	"github.com/gowhy/gowhy/internal/analyze/stacks"
	"github.com/gowhy/gowhy/internal/diagnose/facts"
)

func TestProfileNamesWorkersThatTheTraceCannot(t *testing.T) {
	leaf, worker := &stacks.Frame{Function: "main.hash"}, &stacks.Frame{Function: "main.worker"}
	other, launcher := &stacks.Frame{Function: "main.other"}, &stacks.Frame{Function: "sync.(*WaitGroup).Go.func1"}
	code := new(stacks.Code)
	e := &Evidence{code: code, Facts: facts.NewSet(facts.Process{}, code)}
	facts.Samples.Put(e.Facts, []facts.Sample{
		{Stack: stacks.Stack{leaf, worker, launcher}, Cores: 1.5},
		{Stack: stacks.Stack{other}, Cores: 0.1},
	})
	for traced, want := range map[string]string{
		"": "main.worker", "main.hash": "main.worker", "main.worker": "main.worker", "main.other": "main.other", "main.unsampled": "main.unsampled",
	} {
		if got := e.profiledStart(stacks.Frame{Function: traced}); got.Function != want {
			t.Errorf("%q became %q, want %q", traced, got.Function, want)
		}
	}
}
