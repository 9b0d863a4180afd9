package observe

import (
	"reflect"
	"testing"

	"github.com/gowhy/gowhy/internal/diagnose"
	"github.com/gowhy/gowhy/internal/diagnose/findings"
)

func TestAFindingIsGoneOnlyIfItWasLookedFor(t *testing.T) {
	at := func(rule, function string, line int, absorbed ...string) findings.Finding {
		return findings.Finding{Rule: rule, Location: findings.Location{Function: function, Line: line}, Absorbed: absorbed}
	}
	before := &diagnose.Report{Findings: []findings.Finding{at("moved", "f", 1), at("fixed", "f", 2), at("unseen", "f", 3), at("symptom", "f", 4)}}
	after := &diagnose.Report{
		Findings:   []findings.Finding{at("moved", "f", 9), at("cause", "g", 1, "symptom")},
		NotChecked: []findings.NotChecked{{Rule: "unseen", Reason: "no trace"}},
	}
	got := map[string]Fate{}
	for _, f := range fates(before, after) {
		got[f.Rule] = f.Status
	}
	if want := map[string]Fate{"moved": Remains, "fixed": Gone, "unseen": NotChecked, "symptom": Remains, "cause": New}; !reflect.DeepEqual(got, want) {
		t.Error(got)
	}
}

func TestMovesShowWhatVanishedAndWhatAppeared(t *testing.T) {
	got := moves(map[string]float64{"gone": 0.5, "steady": 0.2}, map[string]float64{"new": 0.1, "steady": 0.201}, 0.005)
	if want := []Move{{"gone", 0.5, 0}, {"new", 0, 0.1}}; !reflect.DeepEqual(got, want) {
		t.Error(got)
	}
}
