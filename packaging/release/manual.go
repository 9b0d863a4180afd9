package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gowhy/gowhy/internal/cli"
	"github.com/gowhy/gowhy/internal/monitor"
	"github.com/gowhy/gowhy/internal/version"
)

// Man pages and completions are made from the programs' own help, so they cannot fall behind it.
// That help is laid out in columns, which a Markdown converter would reflow; so it is set as it is.

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "'", `\(aq`, "`", `\(ga`, "\n", "\n\\&")

// manPage takes the sections as title and text in turn, and returns the page compressed.
func manPage(name, summary string, stamp time.Time, sections ...string) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	fmt.Fprintf(w, ".TH %s 1 %s \"gowhy %s\"\n.SH NAME\n%s \\- %s\n", strings.ToUpper(name), stamp.Format(time.DateOnly), version.Number, name, roff.Replace(summary))
	for i := 0; i < len(sections); i += 2 {
		if text := strings.TrimRight(sections[i+1], "\n"); text != "" {
			fmt.Fprintf(w, ".SH %s\n.nf\n\\&%s\n.fi\n", sections[i], roff.Replace(text))
		}
	}
	_ = w.Close() // it writes to memory
	return b.Bytes()
}

// optionsWidth fits a terminal of 80 columns beside man's margin.
const optionsWidth = 72

func gowhyManual(stamp time.Time) (map[string][]byte, error) {
	root, files := cli.Root(), map[string][]byte{}
	var list strings.Builder
	page := func(name string, c *cobra.Command, more ...string) {
		sections := []string{"SYNOPSIS", c.UseLine(), "DESCRIPTION", cmp.Or(c.Long, c.Short), "OPTIONS", cli.Options(c.Flags(), optionsWidth), "EXAMPLES", c.Example}
		files["man/"+name+".1.gz"] = manPage(name, c.Short, stamp, append(sections, more...)...)
	}
	for _, group := range root.Groups() {
		fmt.Fprintln(&list, group.Title)
		for _, c := range root.Commands() {
			if c.GroupID == group.ID {
				fmt.Fprintf(&list, "  %-19s%s\n", "gowhy-"+c.Name()+"(1)", c.Short)
				page("gowhy-"+c.Name(), c, "SEE ALSO", "gowhy(1)")
			}
		}
	}
	page("gowhy", root, "COMMANDS", list.String(), "SEE ALSO", "topid(1), and the manual in /usr/share/doc/gowhy")

	var bash, zsh, fish bytes.Buffer
	err := errors.Join(root.GenBashCompletionV2(&bash, true), root.GenZshCompletion(&zsh), root.GenFishCompletion(&fish, true))
	files["completions/bash/gowhy"], files["completions/zsh/_gowhy"], files["completions/fish/gowhy.fish"] = bash.Bytes(), zsh.Bytes(), fish.Bytes()
	return files, err
}

var topidFlag = regexp.MustCompile(`(?m)^  -(\w[\w-]*)`)

func topidManual(stamp time.Time) map[string][]byte {
	var flags []string
	fish := "complete -c topid"
	for _, match := range topidFlag.FindAllStringSubmatch(monitor.Usage, -1) {
		flags, fish = append(flags, "-"+match[1]), fish+" -o "+match[1]
	}
	words := strings.Join(flags, " ")
	return map[string][]byte{
		"man/topid.1.gz":              manPage("topid", "print the CPU and memory of processes and threads", stamp, "DESCRIPTION", monitor.Usage, "SEE ALSO", "gowhy(1)"),
		"completions/bash/topid":      fmt.Appendf(nil, "complete -o default -W '%s' topid\n", words),
		"completions/zsh/_topid":      fmt.Appendf(nil, "#compdef topid\ncompadd -- %s || _files\n", words),
		"completions/fish/topid.fish": []byte(fish + "\n"),
	}
}
