package process

import (
	"regexp"
	"slices"
	"strings"
)

var (
	plainWord  = regexp.MustCompile(`^[\w@%+=:,./{}-]+$`)
	assignment = regexp.MustCompile(`^\w+=`)
)

// Quote returns word as a shell reads it back.
func Quote(word string) string {
	if plainWord.MatchString(word) {
		return word
	}
	return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
}

// String returns the command as it could be typed, without its conditions.
func (c Command) String() string {
	if c.Script != "" {
		return c.Script
	}
	words := make([]string, len(c.Args))
	for i, arg := range c.Args {
		words[i] = Quote(arg)
	}
	return strings.Join(words, " ")
}

// Replace returns the command with a placeholder filled in, in its environment too.
func (c Command) Replace(placeholder, value string) Command {
	each := func(words []string) []string {
		replaced := make([]string, len(words))
		for i, word := range words {
			replaced[i] = strings.ReplaceAll(word, placeholder, value)
		}
		return replaced
	}
	c.Script, c.Args, c.Env = strings.ReplaceAll(c.Script, placeholder, value), each(c.Args), each(c.Env)
	return c
}

// Mentions reports whether the command has a placeholder.
func (c Command) Mentions(placeholder string) bool {
	return strings.Contains(c.Script, placeholder) || slices.ContainsFunc(c.Args, func(arg string) bool { return strings.Contains(arg, placeholder) })
}

// Program returns the first word of a script that is one simple command, after any
// assignments, and that word's offset. It is empty for any other script.
func Program(script string) (word string, offset int) {
	var quote byte
	start := 0
	script = strings.TrimRight(script, " \t\n") + " "
	for i := 0; i < len(script); i++ {
		switch c := script[i]; {
		case quote == '\'' && c != '\'':
		case c == '\\' && i+2 < len(script):
			i++
		case c == quote:
			quote = 0
		case c == '`', c == '(' && i > 0 && script[i-1] == '$':
			return "", 0
		case quote != 0:
		case c == '\'', c == '"':
			quote = c
		case strings.IndexByte(";&|()\n", c) >= 0:
			return "", 0
		case c == ' ', c == '\t':
			if next := script[start:i]; word == "" && next != "" && !assignment.MatchString(next) {
				word, offset = next, start
			}
			start = i + 1
		}
	}
	if quote != 0 || !plainWord.MatchString(word) {
		return "", 0
	}
	return word, offset
}
