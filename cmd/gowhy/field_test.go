package main

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// checkField is the script command "field PATH REGEXP", on the JSON of standard output.
// A step of the path is a key, an index, or KEY=VALUE to pick from a list.
func checkField(ts *testscript.TestScript, negated bool, args []string) {
	var at any
	ts.Check(json.Unmarshal([]byte(ts.ReadFile("stdout")), &at))
	for step := range strings.SplitSeq(args[0], ".") {
		list, isList := at.([]any)
		if object, _ := at.(map[string]any); !isList {
			at = object[step]
			continue
		}
		at = nil
		for i, item := range list {
			key, value, _ := strings.Cut(step, "=")
			if object, _ := item.(map[string]any); at == nil && (step == strconv.Itoa(i) || fmt.Sprint(object[key]) == value) {
				at = item
			}
		}
	}
	if got := fmt.Sprint(at); regexp.MustCompile("^(?:"+args[1]+")$").MatchString(got) == negated {
		ts.Fatalf("%s is %s", args[0], got)
	}
}
