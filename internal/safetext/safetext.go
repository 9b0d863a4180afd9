// Package safetext makes bytes from another program safe to show on one
// terminal line.
//
// Whatever could move the cursor, start an escape sequence, end the line or
// reorder the text around it is written as a Go escape: \n, \x1b, \u202e.
// Bytes that are not UTF-8 become \xNN, so the result is always valid UTF-8.
// A backslash is left alone: the result is for reading, not for decoding.
package safetext

import "unicode/utf8"

// Append appends the safe form of s to dst.
func Append(dst []byte, s string) []byte {
	for {
		n := cleanPrefix(s)
		dst = append(dst, s[:n]...)
		if s = s[n:]; s == "" {
			return dst
		}
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r == '\n':
			dst = append(dst, `\n`...)
		case r == '\r':
			dst = append(dst, `\r`...)
		case r == '\t':
			dst = append(dst, `\t`...)
		case size == 1:
			dst = append(dst, '\\', 'x', hex[s[0]>>4], hex[s[0]&15])
		default:
			dst = append(dst, '\\', 'u', hex[r>>12&15], hex[r>>8&15], hex[r>>4&15], hex[r&15])
		}
		s = s[size:]
	}
}

// String returns the safe form of s. It does not allocate if s is safe already.
func String(s string) string {
	if cleanPrefix(s) == len(s) {
		return s
	}
	return string(Append(nil, s))
}

const hex = "0123456789abcdef"

// cleanPrefix returns how many bytes at the start of s need no escape.
func cleanPrefix(s string) int {
	for i := 0; i < len(s); {
		if c := s[i]; ' ' <= c && c <= '~' {
			i++
			continue
		}
		r, size := utf8.DecodeRuneInString(s[i:])
		if size == 1 || Disturbs(r) {
			return i
		}
		i += size
	}
	return len(s)
}

// Disturbs reports whether r acts on its line instead of showing in it, for
// formats that have escapes of their own.
func Disturbs(r rune) bool {
	switch {
	case r < ' ', 0x7f <= r && r <= 0x9f: // controls; U+009B starts an escape sequence
	case r == 0x061c, r == 0x200e, r == 0x200f: // direction marks
	case r == 0x2028, r == 0x2029: // line and paragraph separators
	case 0x202a <= r && r <= 0x202e: // direction embeddings and overrides
	case 0x2066 <= r && r <= 0x2069: // direction isolates
	default:
		return false
	}
	return true
}
