package sheet

import (
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/gowhy/gowhy/internal/safetext"
)

// Markdown writes the sheet in GitHub's flavour, as for a comment on a pull request.
func (s *Sheet) Markdown(w io.Writer) error {
	var b strings.Builder
	fmt.Fprintf(&b, "### %s\n", escape(s.Title))
	for _, block := range s.Blocks {
		if block.Heading != "" {
			fmt.Fprintf(&b, "\n#### %s\n", escape(block.Heading))
		}
		if len(block.Facts) > 0 {
			b.WriteByte('\n')
		}
		for _, f := range block.Facts {
			fmt.Fprintf(&b, "- **%s**: %s\n", escape(f.Name), code(f.Value))
		}
		if block.Table != nil {
			markdownTable(&b, block.Table)
		}
		for _, n := range block.Notes {
			switch text := escape(n.Text); {
			case n.Label != "":
				fmt.Fprintf(&b, "\n> **%s:** %s\n", escape(n.Label), text)
			case n.Strong:
				fmt.Fprintf(&b, "\n**%s**\n", text)
			default:
				fmt.Fprintf(&b, "\n%s\n", text)
			}
		}
	}
	_, err := io.WriteString(w, b.String())
	return err
}

func markdownTable(b *strings.Builder, t *Table) {
	var titles, rules []string
	for _, c := range t.Columns {
		rule := "---"
		if c.Number {
			rule = "---:"
		}
		titles, rules = append(titles, escape(c.Title)), append(rules, rule)
	}
	fmt.Fprintf(b, "\n| %s |\n| %s |\n", strings.Join(titles, " | "), strings.Join(rules, " | "))
	for _, row := range t.Rows {
		texts := make([]string, len(row))
		for i, cell := range row {
			if texts[i] = escape(cell.Text); cell.Text != "" && (cell.Tone == Good || cell.Tone == Bad) {
				texts[i] = "**" + texts[i] + "**"
			}
		}
		fmt.Fprintf(b, "| %s |\n", strings.Join(texts, " | "))
	}
}

// markup matches what could start a tag, a link, emphasis or a cell. An underscore within a word starts nothing.
var markup = regexp.MustCompile("[\\\\`*\\[\\]<>|&~#!$@]|\\b_|_\\b")

func escape(text string) string { return markup.ReplaceAllString(safetext.String(text), `\$0`) }

// code fences text with more backticks than it holds in a row.
func code(text string) string {
	fence := "`"
	for text = safetext.String(text); strings.Contains(text, fence); {
		fence += "`"
	}
	if len(fence) > 1 {
		text = " " + text + " "
	}
	return fence + text + fence
}
