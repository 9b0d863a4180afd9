package flame

import (
	"fmt"
	"hash/crc32"
	"math"
	"slices"

	"github.com/gowhy/gowhy/internal/analyze/profiles"
)

type rgb [3]float64

// classes gives each class two colours, between which its functions are spread so that neighbours
// part. All are light enough for dark text, in either theme. Only the user's code is warm.
var classes = [...]struct {
	name     string
	from, to rgb
}{
	profiles.User:       {"your code", rgb{248, 168, 84}, rgb{252, 200, 112}},
	profiles.Dependency: {"dependencies", rgb{205, 208, 96}, rgb{226, 228, 142}},
	profiles.Library:    {"standard library and C", rgb{140, 203, 176}, rgb{178, 222, 196}},
	profiles.Runtime:    {"runtime", rgb{144, 184, 230}, rgb{180, 208, 240}},
	profiles.GC:         {"GC", rgb{198, 164, 230}, rgb{218, 192, 240}},
	profiles.Kernel:     {"kernel", rgb{238, 142, 148}, rgb{245, 176, 178}},
}

var shrank, unchanged, grew = rgb{92, 158, 236}, rgb{216, 219, 224}, rgb{244, 116, 96}

const (
	shades = 5
	// changeSteps is the colours on each side of "unchanged".
	changeSteps = 8
	neutral     = len(classes)*shades + changeSteps
)

// palette holds the shades of each class, then the steps from "vanished" to "new".
var palette = func() (colors []string) {
	mix := func(from, to rgb, t float64) {
		channel := func(i int) int { return int(from[i] + t*(to[i]-from[i])) }
		colors = append(colors, fmt.Sprintf("#%02x%02x%02x", channel(0), channel(1), channel(2)))
	}
	for _, c := range classes {
		for shade := range shades {
			mix(c.from, c.to, float64(shade)/(shades-1))
		}
	}
	for step := range changeSteps {
		mix(shrank, unchanged, float64(step)/changeSteps)
	}
	for step := range changeSteps + 1 {
		mix(unchanged, grew, float64(step)/changeSteps)
	}
	return colors
}()

// classColor gives a function the same shade in every graph.
func classColor(c profiles.Class, name string) int {
	return int(c)*shades + int(crc32.ChecksumIEEE([]byte(name))%shades)
}

// changeColor gives a halving the same strength as a doubling.
func changeColor(before, after float64) int {
	if before == after {
		return neutral
	}
	return neutral + int(math.Round(changeSteps*max(min((after-before)/max(before, after), 1), -1)))
}

type legendOf struct {
	Label string `json:"label"`
	Color string `json:"color"`
}

func legend(p *profiles.Profile, t profiles.Tree) []legendOf {
	if p.Compared || p.Delta {
		return []legendOf{
			{"vanished", palette[changeColor(1, 0)]}, {"halved", palette[changeColor(2, 1)]}, {"unchanged", palette[neutral]},
			{"doubled", palette[changeColor(1, 2)]}, {"new", palette[changeColor(0, 1)]},
		}
	}
	entries := []legendOf{}
	for class, c := range classes {
		if slices.ContainsFunc(t.Nodes[1:], func(n profiles.Node) bool { return int(n.Class) == class }) {
			entries = append(entries, legendOf{c.name, palette[class*shades]})
		}
	}
	return entries
}
