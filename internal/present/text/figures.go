package text

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A figureRow is figures, which are aligned to the right, and then a text of any length.
type figureRow struct {
	figures []string
	color   color
	text    string
}

func (p *page) figures(rows []figureRow) {
	var widths []int
	for _, row := range rows {
		for i, figure := range row.figures {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], utf8.RuneCountInString(figure))
		}
	}
	for _, row := range rows {
		var b strings.Builder
		for i, figure := range row.figures {
			fmt.Fprintf(&b, "%*s  ", widths[i], figure)
		}
		if row.color == faint {
			p.line(plain, "", 0, faint, strings.TrimRight(b.String()+row.text, " "))
		} else {
			p.paint(plain, b.String())
			p.line(plain, "", 0, row.color, row.text)
		}
	}
}
