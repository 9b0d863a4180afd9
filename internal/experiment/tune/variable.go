package tune

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/experiment/process"
)

// A Variable is something to choose a value for. Its values stand in a row, the smallest
// first, and the search knows them only by their position.
type Variable struct {
	Name string
	Env  bool // of the environment; otherwise it fills {Name} in the command
	// allCPUs says that the last value is the machine's size, so that none above it is worth trying.
	allCPUs bool

	list []string // nil for a range
	// A range is the whole numbers from first, with a unit after each.
	first, count int64
	unit         string
}

// maxList keeps a list, all of which is tried, to what somebody will wait for.
const maxList = 64

var (
	variableName = regexp.MustCompile(`^[A-Za-z_][\w-]*$`)
	rangeForm    = regexp.MustCompile(`^(\d{1,15})([A-Za-zµ]*)\.\.(\d{1,15})([A-Za-zµ]*)$`)
)

// ParseEnv reads NAME=A,B,C or NAME=LOW..HIGH, for a variable of the environment.
func ParseEnv(text string) (Variable, error) {
	v, err := ParseParameter(text)
	v.Env = true
	return v, err
}

// ParseParameter reads NAME=A,B,C or NAME=LOW..HIGH, for a placeholder in the command.
func ParseParameter(text string) (v Variable, err error) {
	name, values, _ := strings.Cut(text, "=")
	if v.Name = name; !variableName.MatchString(name) || values == "" {
		return v, errors.New("write a name with a list or a range, such as GOGC=100,200,400 or workers=1..1000")
	}
	if strings.Contains(values, "..") && !strings.Contains(values, ",") {
		return v, v.parseRange(values)
	}
	for value := range strings.SplitSeq(values, ",") {
		if value = strings.TrimSpace(value); value == "" || rangeForm.MatchString(value) {
			return v, errors.New("write values with one comma between them, or one range alone")
		} else if !slices.Contains(v.list, value) {
			v.list = append(v.list, value)
		}
	}
	if v.count = int64(len(v.list)); v.count > maxList {
		return v, fmt.Errorf("a list has at most %d values; a range, LOW..HIGH, is searched", maxList)
	}
	// Words stay as they were given, and then the earlier counts as the smaller.
	if !slices.ContainsFunc(v.list, func(value string) bool { return math.IsNaN(magnitude(value)) }) {
		slices.SortStableFunc(v.list, func(a, b string) int { return cmp.Compare(magnitude(a), magnitude(b)) })
	}
	return v, nil
}

// magnitude is NaN for a word. GOGC and GOMEMLIMIT write "off" for no limit.
func magnitude(value string) float64 {
	if value == "off" {
		return math.Inf(1)
	}
	if size, _, err := experiment.ParseQuantity(value); err == nil {
		return size
	}
	return math.NaN()
}

func (v *Variable) parseRange(text string) error {
	m := rangeForm.FindStringSubmatch(text)
	if m == nil {
		return errors.New("write a range of whole numbers, such as 1..1000 or 64MiB..2GiB")
	}
	v.first, _ = strconv.ParseInt(m[1], 10, 64)
	last, _ := strconv.ParseFloat(m[3], 64)
	if v.unit = m[2]; m[4] != v.unit {
		step, kind, err1 := experiment.ParseQuantity("1" + v.unit)
		end, endKind, err2 := experiment.ParseQuantity(m[3] + m[4])
		if err1 != nil || err2 != nil || kind != endKind {
			return errors.New("give both ends of the range a unit of the same kind")
		}
		last = math.Round(end / step)
	}
	if v.count = int64(min(last, 1e15)) - v.first + 1; v.count < 2 {
		return errors.New("a range must end above its start")
	}
	return nil
}

// DefaultVariable is GOMAXPROCS, from 1 to the number of CPUs.
func DefaultVariable(cpus int) Variable {
	return Variable{Name: "GOMAXPROCS", Env: true, allCPUs: true, first: 1, count: int64(max(cpus, 2))}
}

// Fixed reports whether there is only one value, and so nothing to choose.
func (v Variable) Fixed() bool { return v.count == 1 }

// Placeholder is what stands for a parameter in the command.
func (v Variable) Placeholder() string { return "{" + v.Name + "}" }

func (v Variable) at(position int64) Value {
	if v.list != nil {
		return Value(v.list[position])
	}
	return Value(strconv.FormatInt(v.first+position, 10) + v.unit)
}

// between returns the position that is a share of the way from a to b. The way is
// measured in ratios, since the step from 1 to 2 workers matters as much as that from 500 to 1,000.
func (v Variable) between(a, b int64, share float64) int64 {
	if b-a < 2 {
		return a
	}
	from := float64(max(v.first, 1) + a)
	position := int64(math.Round(from*math.Pow(v.ratio(a, b), share))) - max(v.first, 1)
	return min(max(position, a+1), b-1)
}

func (v Variable) ratio(a, b int64) float64 {
	return float64(max(v.first, 1)+b) / float64(max(v.first, 1)+a)
}

// A Value is a variable's value, as the command gets it. In JSON it is a number if it is a whole one.
type Value string

// MarshalJSON implements json.Marshaler.
func (v Value) MarshalJSON() ([]byte, error) {
	if n, err := strconv.ParseInt(string(v), 10, 64); err == nil && strconv.FormatInt(n, 10) == string(v) {
		return []byte(v), nil
	}
	return json.Marshal(string(v))
}

// Set returns c with the variable set. Without a value, a variable of the environment is
// left as it is, and a parameter, which must have some value, gets its middle one.
func (v Variable) Set(c process.Command, value Value) process.Command {
	switch {
	case value == "" && v.Env:
		return c
	case value == "" && v.list != nil:
		value = v.at(v.count / 2)
	case value == "":
		value = v.at(v.between(0, v.count-1, 0.5))
	}
	if v.Env {
		c.Env = append(slices.Clip(c.Env), v.Name+"="+string(value))
	}
	return c.Replace(v.Placeholder(), string(value))
}
