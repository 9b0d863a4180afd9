package groups

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/collect/survey"
	"github.com/gowhy/gowhy/internal/safetext"
	"github.com/gowhy/gowhy/internal/secrets"
)

// The groups that no process names.
const (
	// Other takes the processes that have no group, or for whose group there is no room.
	Other = "(other)"
	// Kernel takes the kernel's threads, whose names change with every job that they do.
	Kernel = "(kernel)"
)

// maxNameBytes holds the cgroup of a Kubernetes container.
const maxNameBytes = 256

// A Key is what names the group of a process that no Rule matches. It is a flag's value.
type Key int

const (
	ByName Key = iota
	ByUser
	ByCgroup
	ByPID
	ByNothing
)

var keyNames = []string{"name", "user", "cgroup", "pid", "none"}

func (k *Key) String() string { return keyNames[*k] }
func (k *Key) Type() string   { return "key" }

// Set parses the name of a key.
func (k *Key) Set(name string) error {
	i := slices.Index(keyNames, strings.ToLower(name))
	if i < 0 {
		return errors.New("want one of " + strings.Join(keyNames, ", "))
	}
	*k = Key(i)
	return nil
}

// A Rule names the group of the processes whose command line it matches.
type Rule struct {
	name    string
	pattern *regexp.Regexp
}

// reference finds $1, ${1} and $name as regexp.Expand does, and $$, which is a dollar sign.
var reference = regexp.MustCompile(`\$(?:\$|(\w+)|\{(\w+)\})`)

// ParseRule reads NAME=REGEXP. The name may refer to what the expression captures, as $1.
func ParseRule(text string) (Rule, error) {
	name, expression, _ := strings.Cut(text, "=")
	if name == "" || expression == "" {
		return Rule{}, errors.New("write NAME=REGEXP, such as 'api=^/srv/api '")
	}
	pattern, err := regexp.Compile(expression)
	if err != nil {
		return Rule{}, err
	}
	for _, match := range reference.FindAllStringSubmatch(name, -1) {
		capture := match[1] + match[2]
		if i, err := strconv.Atoi(capture); capture != "" && pattern.SubexpIndex(capture) < 0 && (err != nil || i > pattern.NumSubexp()) {
			return Rule{}, fmt.Errorf("the expression captures nothing as %s; to put text after $1, write ${1}", match[0])
		}
	}
	return Rule{name, pattern}, nil
}

// nameOf returns the name of p's group: valid UTF-8, on one line, and not empty.
func (o *Options) nameOf(p *survey.Process) string {
	name := safetext.String(o.rawNameOf(p))
	if len(name) > maxNameBytes {
		name = strings.ToValidUTF8(name[:maxNameBytes], "")
	}
	return cmp.Or(name, Other)
}

func (o *Options) rawNameOf(p *survey.Process) string {
	if len(o.Rules) > 0 {
		// A rule can copy any part of the line to a label, which is kept for years.
		line := cmp.Or(strings.Join(secrets.Args(p.Args), " "), p.Name)
		for _, r := range o.Rules {
			if match := r.pattern.FindStringSubmatchIndex(line); match != nil {
				return string(r.pattern.ExpandString(nil, r.name, line, match))
			}
		}
	}
	switch {
	case o.By == ByNothing:
		return Other
	case p.Kernel:
		return Kernel
	case o.By == ByUser:
		return p.User
	case o.By == ByCgroup:
		return p.Cgroup
	case o.By == ByPID:
		return p.Program + ":" + strconv.Itoa(p.ID)
	}
	return p.Program
}
