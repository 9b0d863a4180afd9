package profiles

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Filter keeps some of a profile's samples. The zero value keeps all.
type Filter struct {
	focus, ignore *regexp.Regexp
	labels        []labelTest
}

type labelTest struct {
	key    string
	value  *regexp.Regexp
	negate bool
}

// ParseFilter compiles a filter. A sample is kept if some frame's function or file matches focus, none
// matches ignore, and it passes every label test: KEY=REGEXP or KEY!=REGEXP, on the whole value.
func ParseFilter(focus, ignore string, labels []string) (f Filter, err error) {
	if f.focus, err = compile("focus", focus); err != nil {
		return f, err
	}
	if f.ignore, err = compile("ignore", ignore); err != nil {
		return f, err
	}
	for _, text := range labels {
		key, value, ok := strings.Cut(text, "=")
		if !ok || key == "" {
			return f, fmt.Errorf("the label filter %q is not KEY=VALUE or KEY!=VALUE", text)
		}
		var test labelTest
		test.key, test.negate = strings.CutSuffix(key, "!")
		if test.value, err = regexp.Compile(`^(?:` + regexp.QuoteMeta(value) + `|` + value + `)$`); err != nil {
			test.value, err = regexp.Compile(`^` + regexp.QuoteMeta(value) + `$`)
		}
		if err != nil {
			return f, fmt.Errorf("the label filter %q: %w", text, err)
		}
		f.labels = append(f.labels, test)
	}
	return f, nil
}

// Pattern compiles a regular expression for functions. It also matches its own text,
// so that a name such as main.(*T).Run can be pasted in as it is.
func Pattern(text string) (*regexp.Regexp, error) {
	literal := strings.ReplaceAll(regexp.QuoteMeta(text), `\[\.\.\.\]`, `\[.*\]`)
	if _, err := regexp.Compile(text); err != nil && !strings.Contains(text, "(*") {
		return nil, err
	} else if err != nil {
		return regexp.Compile(literal)
	}
	return regexp.Compile(literal + `|` + text)
}

// Exactly returns the pattern for one function, in any instantiation if its type arguments are written [...].
func Exactly(function string) string {
	return "^" + strings.ReplaceAll(regexp.QuoteMeta(function), `\[\.\.\.\]`, `\[.*\]`) + "$"
}

func compile(role, text string) (*regexp.Regexp, error) {
	if text == "" {
		return nil, nil
	}
	pattern, err := Pattern(text)
	if err != nil {
		return nil, fmt.Errorf("the %s pattern: %w", role, err)
	}
	return pattern, nil
}

// Filter returns the profile with only the samples that f keeps.
func (p *Profile) Filter(f Filter) *Profile {
	if f.focus == nil && f.ignore == nil && len(f.labels) == 0 {
		return p
	}
	focused, ignored := p.frameTest(f.focus), p.frameTest(f.ignore)
	kept := *p
	kept.Samples, kept.Total = nil, Weight{}
	for _, s := range p.Samples {
		if (f.focus == nil || slices.ContainsFunc(s.Stack, focused)) && (f.ignore == nil || !slices.ContainsFunc(s.Stack, ignored)) &&
			!slices.ContainsFunc(f.labels, func(t labelTest) bool { return t.matches(s) == t.negate }) {
			kept.Samples = append(kept.Samples, s)
			kept.Total.add(s.Weight)
		}
	}
	if len(kept.Samples) == 0 && len(p.Samples) > 0 {
		warning := "no sample passes the filters"
		if len(f.labels) > 0 {
			var keys []string
			for _, l := range p.Labels() {
				keys = append(keys, l.Key)
			}
			warning += "; the profile's labels are: " + cmp.Or(join(slices.Compact(keys)), "none")
		}
		kept.Warnings = append(slices.Clip(p.Warnings), warning)
	}
	return &kept
}

func (p *Profile) frameTest(pattern *regexp.Regexp) func(frame int32) bool {
	if pattern == nil {
		return nil
	}
	matches := make([]bool, len(p.Functions))
	for i, f := range p.Functions {
		matches[i] = pattern.MatchString(f.Name) || f.File != "" && pattern.MatchString(f.File)
	}
	return func(frame int32) bool { return matches[p.function(frame)] }
}

func (t labelTest) matches(s Sample) bool {
	return slices.ContainsFunc(s.origin.Label[t.key], t.value.MatchString) ||
		slices.ContainsFunc(s.origin.NumLabel[t.key], func(n int64) bool { return t.value.MatchString(strconv.FormatInt(n, 10)) })
}

// A Label is one value of a label, with the weight of the samples that carry it.
type Label struct {
	Key, Value string
	Weight
}

// Labels lists the labels by key, the heaviest value of each first.
func (p *Profile) Labels() []Label {
	sums := map[[2]string]Label{}
	add := func(key, value string, w Weight) {
		l := sums[[2]string{key, value}]
		l.Key, l.Value = key, value
		l.add(w)
		sums[[2]string{key, value}] = l
	}
	for _, s := range p.Samples {
		for key, values := range s.origin.Label {
			if key != baseLabel && len(values) > 0 {
				add(key, values[0], s.Weight)
			}
		}
		for key, values := range s.origin.NumLabel {
			if len(values) > 0 {
				add(key, strconv.FormatInt(values[0], 10), s.Weight)
			}
		}
	}
	return slices.SortedFunc(maps.Values(sums), func(a, b Label) int {
		return cmp.Or(cmp.Compare(a.Key, b.Key), cmp.Compare(b.Size(), a.Size()), cmp.Compare(a.Value, b.Value))
	})
}
