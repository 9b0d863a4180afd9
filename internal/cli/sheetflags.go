package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/gowhy/gowhy/internal/experiment"
	"github.com/gowhy/gowhy/internal/present/sheet"
	"github.com/gowhy/gowhy/internal/present/text"
)

// sheetFlags say where the report of an experiment goes, and in what form.
type sheetFlags struct {
	json     bool
	format   string
	output   string
	savePath string
}

var (
	sheetFormats    = []string{"text", "markdown", "json", "html"}
	sheetExtensions = map[string]string{".md": "markdown", ".json": "json", ".html": "html", ".htm": "html"}
)

func (f *sheetFlags) add(flags *pflag.FlagSet) {
	flags.BoolVar(&f.json, "json", false, "print the report as JSON")
	flags.StringVar(&f.format, "format", "", "print the report in this `format`: "+strings.Join(sheetFormats, ", "))
	flags.StringVarP(&f.output, "output", "o", "", "also write the report to this `file`: .html, .md, .json or text")
	flags.StringVar(&f.savePath, "save", "", "also save every run to this `file`, in Go's benchmark format")
}

// validate takes the arguments that may name input files.
func (f *sheetFlags) validate(inputs ...string) error {
	switch {
	case f.format != "" && !slices.Contains(sheetFormats, f.format):
		return fmt.Errorf("there is no format %q; there are %s", f.format, experiment.List(sheetFormats))
	case f.json && f.format != "" && f.format != "json":
		return errors.New("give --json or --format, not both")
	case f.savePath == "-":
		return errors.New("--save needs a file, since the report goes to standard output")
	case f.savePath != "" && filepath.Clean(f.savePath) == filepath.Clean(f.output):
		return errors.New("--save and --output name the same file")
	case f.json:
		f.format = "json"
	}
	if f.output == "-" {
		f.output = ""
	}
	// An experiment takes minutes: a bad destination must show before it.
	for _, path := range []string{f.output, f.savePath} {
		if path == "" {
			continue
		}
		if err := checkOutput(path, inputs...); errors.Is(err, errIsInput) {
			return err
		} else if err != nil {
			return failed(err)
		}
	}
	return nil
}

// print writes a report, which is doc in JSON and s in any other format. A file that
// cannot be written does not keep it from standard output.
func (f *sheetFlags) print(doc any, s *sheet.Sheet) error {
	write := func(w io.Writer, format string, style text.Style) error {
		switch format {
		case "json":
			return writeJSON(w, doc)
		case "markdown":
			return s.Markdown(w)
		case "html":
			return s.HTML(w)
		}
		return text.Sheet(w, s, style)
	}
	var fileErr error
	if f.output != "" {
		fileErr = writeOutput(f.output, func(w io.Writer) error {
			return write(w, cmp.Or(sheetExtensions[strings.ToLower(filepath.Ext(f.output))], f.format), text.Style{})
		})
	}
	return errors.Join(write(os.Stdout, f.format, terminalStyle()), fileErr)
}

// save keeps the runs, if there are any, even those of an experiment that failed.
func (f *sheetFlags) save(results *experiment.Results) error {
	if f.savePath == "" || results == nil || len(results.Runs) == 0 {
		return nil
	}
	return writeOutput(f.savePath, results.Save)
}
