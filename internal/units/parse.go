package units

import (
	"errors"
	"math"
	"strconv"
	"strings"
)

// ParseBytes reads a size with a unit, which only 0 can do without. The binary ones are how GOMEMLIMIT and cgroup limits are written.
func ParseBytes(text string) (int64, error) {
	unit := strings.TrimLeft(text, "0123456789. ")
	scale := map[string]float64{
		"B": 1, "K": 1e3, "KB": 1e3, "M": 1e6, "MB": 1e6, "G": 1e9, "GB": 1e9, "T": 1e12, "TB": 1e12,
		"KIB": 1 << 10, "MIB": 1 << 20, "GIB": 1 << 30, "TIB": 1 << 40,
	}[strings.ToUpper(unit)]
	n, err := strconv.ParseFloat(strings.TrimSpace(strings.TrimSuffix(text, unit)), 64)
	if err != nil || scale == 0 && text != "0" || n*scale >= math.MaxInt64 {
		return 0, errors.New("write a size with its unit, such as 500MB or 20GB")
	}
	return int64(n * scale), nil
}
