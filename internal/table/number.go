package table

import (
	"bytes"
	"strconv"
	"time"
)

// Numbers are most of a table, and strconv's floats cost several times what
// fixed-point integers do.

const (
	// percentPlaces keeps three digits of a thread that uses 0.05%, so that
	// JSON and CSV figures can be added up.
	percentPlaces = 4

	// secondPlaces is microseconds, finer than a sample can be dated.
	secondPlaces = 6
)

var powersOfTen = [...]float64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6}

// appendFixed appends v, which is not negative, with so many decimal places,
// right-aligned in width.
func appendFixed(b []byte, v float64, places, width int) []byte {
	return appendScaled(b, uint64(min(max(v*powersOfTen[places]+0.5, 0), 1<<63)), places, width)
}

// appendScaled appends n divided by 10 to the power of places.
func appendScaled(b []byte, n uint64, places, width int) []byte {
	var text [24]byte
	i := len(text)
	for digit := 0; n > 0 || digit <= places; digit++ {
		if digit == places && places > 0 {
			i--
			text[i] = '.'
		}
		i--
		text[i] = byte('0' + n%10)
		n /= 10
	}
	return append(pad(b, width-(len(text)-i)), text[i:]...)
}

func appendInt(b []byte, n, width int) []byte {
	if n < 0 {
		b = pad(b, width-1-digits(uint64(-n)))
		return strconv.AppendInt(b, int64(n), 10)
	}
	return appendScaled(b, uint64(n), 0, width)
}

// appendTrimmed is appendFixed without trailing zeros, for JSON and CSV.
func appendTrimmed(b []byte, v float64, places int) []byte {
	if v == 0 {
		return append(b, '0')
	}
	b = bytes.TrimRight(appendFixed(b, v, places, 0), "0")
	return bytes.TrimSuffix(b, []byte{'.'})
}

func appendSeconds(b []byte, d time.Duration) []byte {
	return appendTrimmed(b, d.Seconds(), secondPlaces)
}

func appendRight(b []byte, s string, width int) []byte {
	return append(pad(b, width-len(s)), s...)
}

func pad(b []byte, n int) []byte {
	for ; n > 0; n-- {
		b = append(b, ' ')
	}
	return b
}

func digits(n uint64) int {
	count := 1
	for ; n >= 10; n /= 10 {
		count++
	}
	return count
}
