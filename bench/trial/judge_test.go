package main

import (
	"encoding/json"
	"regexp"
	"testing"
)

func parseReport(t *testing.T, text string) report {
	t.Helper()
	var r report
	if err := json.Unmarshal([]byte(text), &r); err != nil {
		t.Fatalf("parsing %s: %v", text, err)
	}
	return r
}

func TestJudgeLead(t *testing.T) {
	const (
		atCause   = `"location": {"file": "example.com/field/fleet/main.go", "line": 30}`
		elsewhere = `"location": {"file": "example.com/field/fleet/main.go", "line": 9}`
		related   = `"related": [{"role": "loop", "file": "main.go", "line": 30}]`
		jsonFirst = `"costs": {"cpu": {"entries": [{"what": "decoding JSON", ` + atCause + `}]}}`
	)
	jsonAtLine := &cause{words: regexp.MustCompile("(?i)json"), lines: []string{"main.go:30"}}
	anyWords := &cause{lines: jsonAtLine.lines}
	anyLine := &cause{words: jsonAtLine.words}
	tests := []struct {
		name              string
		want              *cause
		report            string
		pass, relatedOnly bool
	}{
		{"an entry leads", jsonAtLine, jsonFirst, true, false},
		{"a low finding does not lead", jsonAtLine, `"findings": [{"severity": "low"}], ` + jsonFirst, true, false},
		{"a medium finding leads", jsonAtLine, `"findings": [{"severity": "medium"}], ` + jsonFirst, false, false},
		{"a finding without an account", jsonAtLine, `"findings": [{"severity": "high", "title": "JSON", ` + atCause + `}]`, true, false},
		{"nothing leads", anyWords, `"findings": [{"severity": "low", ` + atCause + `}], "costs": {"cpu": null}`, false, false},
		{"wrong words", jsonAtLine, `"findings": [{"severity": "high", "rule": "gc-pressure", ` + atCause + `}]`, false, false},
		{"the line alone", anyWords, `"findings": [{"severity": "high", "rule": "gc-pressure", ` + atCause + `}]`, true, false},
		{"the words alone", anyLine, `"costs": {"cpu": {"entries": [{"what": "JSON", "location": null}]}}`, true, false},
		{"wrong line", anyWords, `"findings": [{"severity": "high", ` + elsewhere + `}]`, false, false},
		{"a related line", anyWords, `"findings": [{"severity": "high", ` + elsewhere + `, ` + related + `}]`, false, true},
		{"a related line and wrong words", jsonAtLine, `"findings": [{"severity": "high", ` + related + `}]`, false, false},
		{"a quiet twin", nil, `"findings": [{"severity": "low"}], ` + jsonFirst, true, false},
		{"a false alarm", nil, `"findings": [{"severity": "low"}, {"severity": "medium"}]`, false, false},
	}
	for _, test := range tests {
		got := judgeLead(test.want, parseReport(t, "{"+test.report+"}"))
		if passed := got.miss == ""; passed != test.pass || got.relatedOnly != test.relatedOnly {
			t.Errorf("%s: got miss %q and relatedOnly %t, want pass %t and relatedOnly %t",
				test.name, got.miss, got.relatedOnly, test.pass, test.relatedOnly)
		}
	}
}

func TestCheckAccount(t *testing.T) {
	tests := []struct {
		cpu, coverage string
		want          accountTally
		problems      int
	}{
		{`null`, "1", accountTally{}, 0},
		{`{"total": 2, "entries": [{"amount": 1.8}, {"amount": 0.17}]}`, "0.95", accountTally{accounts: 1, addUp: 1, covered: 1, smallRemainder: 1}, 0},
		{`{"total": 2, "entries": [{"amount": 1.8}, {"amount": 0.15}]}`, "0.95", accountTally{accounts: 1, covered: 1, smallRemainder: 1}, 1},
		{`{"total": 2, "entries": [{"amount": 1.7}, {"amount": 0.3}]}`, "0.95", accountTally{accounts: 1, addUp: 1, covered: 1}, 1},
		{`{"total": 2, "entries": [{"amount": 1.7}, {"amount": 0.3}]}`, "0.85", accountTally{accounts: 1, addUp: 1}, 0},
		{`{"total": 2, "entries": [{"amount": 1.7}, {"amount": 0.3}]}`, "null", accountTally{accounts: 1, addUp: 1}, 0},
	}
	for _, test := range tests {
		text := `{"costs": {"cpu": ` + test.cpu + `}, "cpu": {"coverage": ` + test.coverage + `}}`
		var got accountTally
		problems := got.check(parseReport(t, text))
		if got != test.want || len(problems) != test.problems {
			t.Errorf("%s: got %+v and problems %q, want %+v and %d problems", text, got, problems, test.want, test.problems)
		}
	}
}
