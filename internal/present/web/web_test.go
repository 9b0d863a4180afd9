package web

import (
	"bytes"
	"io/fs"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/gowhy/gowhy/internal/testenv/browser"
)

const hostile = `</script><!--<script>document.title="x"</script><img src=x onerror=alert(1)>` + "\u2028&amp;\x00"

func TestStandalonePageWorksFromAFileAndKeepsDataText(t *testing.T) {
	var document bytes.Buffer
	page := Page{Title: "</title><b>", Entry: "shared/login.js", Data: hostile + "\xff"}
	if err := page.WriteStandalone(&document); err != nil {
		t.Fatal(err)
	}
	file := filepath.Join(t.TempDir(), "page.html")
	if err := os.WriteFile(file, document.Bytes(), 0o644); err != nil {
		t.Fatal(err)
	}
	p := browser.Open(t, "file://"+file)
	p.WaitText("h1", "token")
	if got := browser.Eval[string](p, `import("shared/page.js").then((m) => m.pageData())`); got != hostile+"\ufffd" {
		t.Errorf("the data came back as %q", got)
	}
	if got := browser.Eval[string](p, "document.title"); got != page.Title {
		t.Errorf("the title is %q", got)
	}
	p.Click("#theme")
	p.Wait(`getComputedStyle(document.body).backgroundColor === "rgb(15, 18, 23)"`)

	p.ExpectError("TrustedHTML")
	p.Wait(`(() => { try { document.body.innerHTML = "<b>"; } catch { return true; } })()`)
}

func TestEveryModuleCanBeEmbedded(t *testing.T) {
	names, err := fs.Glob(embedded, "static/*/*.js")
	if err != nil || len(names) == 0 {
		t.Fatal(names, err)
	}
	modules := map[string]string{}
	for _, name := range names {
		if err := addModule(modules, strings.TrimPrefix(name, "static/")); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestStaticServesFilesOnly(t *testing.T) {
	for name, want := range map[string]int{"shared/dom.js": 200, "shared": 404, "": 404, "../web.go": 404} {
		w := httptest.NewRecorder()
		Static().ServeHTTP(w, httptest.NewRequest("GET", StaticPath+name, nil))
		if w.Code != want {
			t.Errorf("%q: status %d, want %d", name, w.Code, want)
		}
	}
}

func TestDataThatIsNotJSONIsAnError(t *testing.T) {
	w := httptest.NewRecorder()
	Page{Data: math.NaN()}.Respond(w, http.StatusOK)
	if w.Code != http.StatusInternalServerError {
		t.Errorf("status %d", w.Code)
	}
}
