package monitor

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"strings"

	"github.com/gowhy/gowhy/internal/monitor/upload"
	"github.com/gowhy/gowhy/internal/recording"
	"github.com/gowhy/gowhy/internal/table"
)

const (
	standardOutput = "-"

	serverVariable = "TOPID_SERVER"
	tokenVariable  = "TOPID_TOKEN"

	// defaultSpoolMB holds a day of 900 threads.
	defaultSpoolMB = 64
)

// recordConfig is the flags of -o and -chart.
type recordConfig struct {
	file      string
	chart     bool
	snapshot  bool
	server    string
	tokenFile string
	tag       string
	spoolMB   int
	commands  []string

	info string // set by describeMachine
}

func (r *recordConfig) wanted() bool { return r.file != "" || r.chart }

func (r *recordConfig) addFlags(fs *flag.FlagSet) {
	r.spoolMB = defaultSpoolMB
	fs.StringVar(&r.file, "o", "", "")
	fs.BoolVar(&r.chart, "chart", false, "")
	fs.BoolVar(&r.snapshot, "snapshot", false, "")
	fs.StringVar(&r.server, "server", "", "")
	fs.StringVar(&r.tokenFile, "token-file", "", "")
	fs.Func("tag", "", func(name string) error {
		r.tag = name
		return recording.CheckName(name)
	})
	fs.Func("spool", "", wholeNumber(&r.spoolMB, "a number of MB, 1 or more", func(n int) bool { return n > 0 && n < 1<<30 }))
	fs.Func("info", "", func(list string) error {
		r.commands = append(r.commands, splitCommands(list)...)
		return nil
	})
}

// splitCommands splits at the commas that are outside the shell's quotes.
func splitCommands(list string) (commands []string) {
	var quote byte
	start := 0
	add := func(end int) {
		if command := strings.TrimSpace(list[start:end]); command != "" {
			commands = append(commands, command)
		}
		start = end + 1
	}
	for i := 0; i < len(list); i++ {
		switch c := list[i]; {
		case c == '\\' && quote != '\'':
			i++
		case quote == 0 && c == ',':
			add(i)
		case quote == 0 && (c == '\'' || c == '"'):
			quote = c
		case c == quote:
			quote = 0
		}
	}
	add(len(list))
	return commands
}

// settleRecording checks the flags of a recording against the others, and applies what they imply.
func (c *config) settleRecording(given map[string]bool) (err error) {
	r := &c.record
	if given["o"] && r.file == "" {
		return errors.New("-o needs a file's name")
	}
	for _, name := range []string{"server", "token-file", "spool"} {
		if given[name] && !r.chart {
			return fmt.Errorf("-%s needs -chart", name)
		}
	}
	for _, name := range []string{"tag", "info", "snapshot"} {
		if given[name] && !r.wanted() {
			return fmt.Errorf("-%s needs -chart or -o", name)
		}
	}
	if !r.wanted() {
		return nil
	}
	c.silent = c.table.Format == table.Text
	switch {
	case !c.silent && r.file == standardOutput:
		return errors.New("'-o -' takes the standard output, and leaves none for -json or -csv")
	case c.silent && (given["n"] || given["sort"]):
		return errors.New("-n and -sort choose what is printed, and a recording holds everything; 'gowhy replay' has --top and --sort")
	}
	if r.snapshot {
		c.table.Tree, c.sampler.Threads = true, true
	}
	// Nobody knows beforehand which process will have to be opened.
	c.table.NoThreads, c.sampler.Threads = !c.sampler.Threads, true
	if r.chart {
		r.tag = cmp.Or(r.tag, "temp")
		r.server, err = upload.ParseServer(cmp.Or(r.server, os.Getenv(serverVariable), "127.0.0.1"))
	}
	if err != nil {
		return fmt.Errorf("-server or %s: %w", serverVariable, err)
	}
	return nil
}

// token returns the server's token, or nothing if none was given.
func (r *recordConfig) token() (string, error) {
	text, source := os.Getenv(tokenVariable), tokenVariable
	if r.tokenFile != "" {
		content, err := os.ReadFile(r.tokenFile)
		if err != nil {
			return "", fmt.Errorf("reading the token: %w", err)
		}
		text, source = string(content), r.tokenFile
	}
	token := strings.TrimSpace(strings.TrimPrefix(text, "\ufeff"))
	if token == "" && r.tokenFile != "" || strings.ContainsFunc(token, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("%s must hold the token alone, on one line", source)
	}
	return token, nil
}
