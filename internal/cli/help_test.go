package cli

import (
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestAFlagHasOneShorthand(t *testing.T) {
	shorthands := map[string]string{}
	for _, c := range Root().Commands() {
		c.Flags().VisitAll(func(f *pflag.Flag) {
			if c.Name() == "flame" && f.Name == "url" {
				return // go-torch's -u
			}
			if other, seen := shorthands[f.Name]; seen && other != f.Shorthand {
				t.Errorf("--%s has the shorthand %q in %s, and %q elsewhere", f.Name, f.Shorthand, c.Name(), other)
			}
			shorthands[f.Name] = f.Shorthand
		})
	}
}

func TestExamplesParse(t *testing.T) {
	example, word := regexp.MustCompile(`gowhy ([^|#\n]*)`), regexp.MustCompile(`'[^']*'|\S+`)
	for _, c := range append(Root().Commands(), Root()) {
		if !c.Hidden && !strings.Contains(c.Example, c.CommandPath()) {
			t.Errorf("%s has no example", c.CommandPath())
		}
		for _, match := range example.FindAllStringSubmatch(c.Example, -1) {
			words := word.FindAllString(match[1], -1)
			for i := range words {
				words[i] = strings.Trim(words[i], "'")
				if i > 0 && words[i-1] == "--source" {
					words[i] = t.TempDir() // the flag opens it
				}
			}
			command, rest, err := Root().Find(words)
			if err == nil {
				err = command.ParseFlags(rest)
			}
			if err != nil {
				t.Errorf("%s: %v", match[0], err)
			}
		}
	}
}
