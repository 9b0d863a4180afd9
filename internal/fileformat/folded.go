package fileformat

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/google/pprof/profile"

	"github.com/gowhy/gowhy/internal/pprofbuild"
)

// KernelSuffix marks a kernel frame in folded stacks.
const KernelSuffix = "_[k]"

// readFolded reads folded stacks: on each line the frames from the root, joined by
// semicolons, then a count. It returns ErrForeign for text that is mostly something else.
func readFolded(text []byte) (Recognized, error) {
	var (
		lines   = newLineReader(bytes.NewReader(text))
		b       = pprofbuild.NewMapped()
		shape   foldedShape
		stack   []*profile.Location
		known   = map[string]*profile.Location{}
		total   int64
		rounded bool
	)
	for line := range lines.all() {
		frames, count, exact, ok := splitFolded(line)
		// A comment may end in a number, and a frame may start with a slash or a hash.
		if IsComment(line) && (!ok || !bytes.Contains(frames, []byte(";")) || bytes.HasPrefix(bytes.TrimLeft(line, "#/"), []byte(" "))) {
			continue
		}
		if !ok {
			lines.skip()
			continue
		}
		shape.add(frames)
		stack = stack[:0]
		for name := range bytes.SplitSeq(frames, []byte(";")) {
			if len(name) == 0 {
				continue
			}
			l := known[string(name)]
			if l == nil {
				function, kernel := strings.CutSuffix(string(name), KernelSuffix)
				l = b.Location(pprofbuild.Frame{Function: function, Kernel: kernel})
				known[string(name)] = l
			}
			stack = append(stack, l)
		}
		slices.Reverse(stack)
		s, err := b.Sample(stack, "")
		if err != nil {
			return Recognized{}, err
		}
		if count >= maxWeight-total {
			return Recognized{}, errOverflow
		}
		if s.Value == nil {
			s.Value = []int64{0}
		}
		s.Value[0], total, rounded = s.Value[0]+count, total+count, rounded || !exact
	}
	if err := shape.check(lines.skipped.count); err != nil {
		return Recognized{}, err
	}
	if err := lines.err(); err != nil {
		return Recognized{}, err
	}
	// The format does not say what was counted, nor for how long. It is nearly always CPU samples.
	b.Profile.SampleType = []*profile.ValueType{{Type: "samples", Unit: "count"}}
	b.Profile.PeriodType = &profile.ValueType{Type: "cpu", Unit: "nanoseconds"}
	warning := lines.skipped.String()
	if rounded {
		warning = strings.TrimPrefix(warning+"; counts with fractions were rounded", "; ")
	}
	return converted(b.Profile, warning)
}

// splitFolded parts a line at the space before its count.
func splitFolded(line []byte) (frames []byte, count int64, exact, ok bool) {
	space := bytes.LastIndexAny(line, " \t")
	number := line[space+1:]
	if space < 0 || number[0] < '0' || number[0] > '9' {
		return nil, 0, false, false
	}
	frames = bytes.TrimRight(line[:space], " \t")
	if count, err := strconv.ParseInt(string(number), 10, 64); err == nil {
		return frames, count, true, true
	}
	// awk writes large sums as 1.2e+06, and scripts that fold times write fractions.
	x, err := strconv.ParseFloat(string(number), 64)
	return frames, int64(math.Round(min(x, maxWeight))), x == math.Round(x), err == nil
}

// foldedShape tells folded stacks from other text whose lines end in a number.
type foldedShape struct {
	lines     int
	nested    int // with a semicolon that no space follows, as one does in code and prose
	spaced    int // with a space before the one of the count
	twoCounts int
}

func (s *foldedShape) add(frames []byte) {
	s.lines++
	if bytes.Count(frames, []byte(";")) > bytes.Count(frames, []byte("; ")) {
		s.nested++
	}
	if bytes.ContainsAny(frames, " \t") {
		s.spaced++
	}
	if _, _, _, ok := splitFolded(frames); ok {
		s.twoCounts++
	}
}

// maxSkippedPerStack lets a few stacks be found under a tool's banner, but not in a log or in source code.
const maxSkippedPerStack = 3

func (s *foldedShape) check(skipped int) error {
	switch {
	case s.lines == 0, s.nested == 0 && (s.spaced > 0 || skipped > 0), skipped > maxSkippedPerStack*s.nested:
		return ErrForeign
	case s.lines > 1 && s.twoCounts == s.lines:
		return errors.New("every line has two counts, as difffolded writes them; give the two original files, one of them with --base")
	}
	return nil
}
