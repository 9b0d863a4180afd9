// Package test checks the manual: it follows its links, and runs the commands that it shows.
package test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv"
)

func pages(t *testing.T) []string {
	list, _ := filepath.Glob(filepath.Join(testenv.Root(t), "docs", "*.md"))
	return append(list, filepath.Join(testenv.Root(t), "README.md"))
}

func read(t *testing.T, file string) string {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// codeLines returns the lines of a page's code blocks in one language, or in any if that is empty.
func codeLines(t *testing.T, page, language string) (lines []string) {
	for i, block := range strings.Split(read(t, page), "\n```") {
		if all := strings.Split(block, "\n"); i%2 == 1 && (language == "" || all[0] == language) {
			lines = append(lines, all[1:]...)
		}
	}
	return lines
}

func anchors(text string) (list []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(text, -1) {
		list = append(list, strings.ReplaceAll(regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), ""), " ", "-"))
	}
	return list
}

func TestLinksLeadSomewhere(t *testing.T) {
	readme := read(t, filepath.Join(testenv.Root(t), "README.md"))
	for _, page := range pages(t) {
		if name := filepath.Base(page); name != "README.md" && !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(read(t, page), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			if _, err := os.Stat(target); err != nil || link[2] != "" && !slices.Contains(anchors(read(t, target)), link[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), link[0])
			}
		}
	}
}
