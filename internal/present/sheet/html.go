package sheet

import (
	"io"

	"github.com/gowhy/gowhy/internal/present/web"
)

// HTML writes the sheet, with its plots, as one page that needs no other file.
func (s *Sheet) HTML(w io.Writer) error {
	return web.Page{Title: s.Title, Entry: "sheet/main.js", Styles: []string{"sheet/sheet.css"}, Data: s}.WriteStandalone(w)
}
