package stacks

import (
	"slices"
	"strings"
)

// A Work is what a well-known library does, in plain words.
type Work struct {
	Name string
	// Hint says how such work is usually made cheaper.
	Hint string
	// Carrier is set for a library that mostly passes data or calls on, as net/http does.
	// What runs below it names the work better, if anything does.
	Carrier bool

	prefixes []string // of its functions
}

// The names of the works that rules ask about.
const (
	Logging      = "logging"
	MakingErrors = "making errors"
)

const (
	jsonHint     = "keep the result if the input repeats, use structs that hold only the fields needed, or use a faster codec"
	compressHint = "lower the level, skip small bodies and types that are compressed already, or keep the compressed result; servers have settings for these"
	parseHint    = "parse once, and keep the result until the input changes"
)

// works lists the libraries. Where two prefixes match a function, the longer one decides.
var works = []*Work{
	{Name: "decoding JSON", Hint: jsonHint, prefixes: []string{
		"encoding/json.Unmarshal", "encoding/json.(*Decoder)", "encoding/json.(*decodeState)", "encoding/json.Valid", "encoding/json/v2.Unmarshal",
		"github.com/json-iterator/go.Unmarshal", "github.com/json-iterator/go.(*frozenConfig).Unmarshal", "github.com/json-iterator/go.(*Iterator)",
		"github.com/goccy/go-json.Unmarshal", "github.com/tidwall/gjson.",
	}},
	{Name: "encoding JSON", Hint: jsonHint, prefixes: []string{
		"encoding/json.Marshal", "encoding/json.(*Encoder)", "encoding/json.(*encodeState)", "encoding/json/v2.Marshal",
		"github.com/json-iterator/go.Marshal", "github.com/json-iterator/go.(*frozenConfig).Marshal", "github.com/json-iterator/go.(*Stream)",
		"github.com/goccy/go-json.Marshal",
	}},
	{Name: "JSON", Hint: jsonHint, prefixes: []string{
		"encoding/json.", "encoding/json/", "github.com/json-iterator/go.", "github.com/goccy/go-json", "github.com/bytedance/sonic", "sigs.k8s.io/json",
	}},
	{Name: "YAML", Hint: parseHint, prefixes: []string{"gopkg.in/yaml", "go.yaml.in/yaml", "sigs.k8s.io/yaml", "github.com/goccy/go-yaml"}},
	{Name: "TOML", Hint: parseHint, prefixes: []string{"github.com/BurntSushi/toml", "github.com/pelletier/go-toml"}},
	{Name: "XML", Hint: parseHint, prefixes: []string{"encoding/xml."}},
	{Name: "CSV", Hint: "set ReuseRecord, or keep what was parsed", prefixes: []string{"encoding/csv."}},
	{Name: "gob", Hint: "keep one encoder or decoder for a stream: a new one works out each type again", prefixes: []string{"encoding/gob."}},
	{Name: "protobuf", Hint: "marshal or size each message once and keep the result, or generate faster code for it", prefixes: []string{
		"google.golang.org/protobuf/", "github.com/golang/protobuf/", "github.com/gogo/protobuf/",
	}},
	{Name: "base64", Hint: "keep the result if the input repeats, or pass the bytes as they are", prefixes: []string{"encoding/base64."}},
	{Name: "compiling regexps", Hint: "compile each pattern once", prefixes: []string{"regexp.Compile", "regexp.MustCompile", "regexp.compile", "regexp/syntax.Parse"}},
	{Name: "matching regexps", Hint: "try fewer patterns: look fixed names, prefixes or suffixes up in a map first", prefixes: []string{"regexp."}},
	{Name: "gzip", Hint: compressHint, prefixes: []string{"compress/gzip.", "github.com/klauspost/compress/gzip.", "github.com/klauspost/pgzip."}},
	{Name: "deflate compression", Hint: compressHint, prefixes: []string{
		"compress/flate.", "compress/zlib.", "github.com/klauspost/compress/flate.", "github.com/klauspost/compress/zlib.",
	}},
	{Name: "zstd compression", Hint: compressHint, prefixes: []string{"github.com/klauspost/compress/zstd."}},
	{Name: "brotli compression", Hint: compressHint, prefixes: []string{"github.com/andybalholm/brotli"}},
	{Name: "compression", Hint: compressHint, prefixes: []string{"compress/", "github.com/klauspost/compress/", "github.com/golang/snappy.", "github.com/pierrec/lz4"}},
	{Name: "PNG compression", Hint: "lower the compression level, or keep the encoded image", prefixes: []string{"image/png."}},
	{Name: "JPEG compression", Hint: "keep the encoded or decoded image", prefixes: []string{"image/jpeg."}},
	{Name: "images", Hint: "keep the encoded or scaled image", prefixes: []string{"image/gif.", "image/draw.", "golang.org/x/image/"}},
	{Name: "TLS handshakes", Hint: "keep connections open, allow session resumption, or use ECDSA certificates", prefixes: []string{
		"crypto/tls.(*Conn).clientHandshake", "crypto/tls.(*Conn).serverHandshake",
	}},
	{Name: "TLS", Carrier: true, prefixes: []string{"crypto/tls."}},
	{Name: "hashing passwords", Hint: "it is slow by design: check a password once, and hand out a session", prefixes: []string{
		"golang.org/x/crypto/bcrypt.", "golang.org/x/crypto/scrypt.", "golang.org/x/crypto/argon2.", "golang.org/x/crypto/pbkdf2.", "crypto/pbkdf2.",
	}},
	{Name: "public-key cryptography", Hint: "keep the result for a token or key that repeats", prefixes: []string{
		"crypto/rsa.", "crypto/ecdsa.", "crypto/ed25519.", "crypto/ecdh.", "crypto/x509.",
	}},
	{Name: "encryption", Hint: "keep the cipher, and encrypt larger pieces", prefixes: []string{
		"crypto/aes.", "crypto/cipher.", "crypto/internal/fips140/aes", "golang.org/x/crypto/chacha20",
	}},
	{Name: "hashing", Hint: "hash each input once and keep the sum, or use a cheaper hash where no attacker matters", prefixes: []string{
		"crypto/sha", "crypto/md5.", "crypto/hmac.", "crypto/internal/fips140/sha", "crypto/internal/fips140/hmac.", "hash/",
		"github.com/cespare/xxhash", "golang.org/x/crypto/blake2", "golang.org/x/crypto/sha3.",
	}},
	{Name: "big-number arithmetic", Hint: "keep results that repeat, or use machine integers where the values fit", prefixes: []string{
		"math/big.", "gopkg.in/inf", "github.com/shopspring/decimal.", "github.com/cockroachdb/apd",
	}},
	{Name: Logging, Hint: "raise the log level, sample the lines, or test the level before building one", prefixes: []string{
		"log.", "log/slog.", "go.uber.org/zap.", "go.uber.org/zap/zapcore.", "github.com/sirupsen/logrus.", "github.com/rs/zerolog.",
		"k8s.io/klog", "github.com/golang/glog.", "github.com/go-kit/log",
	}},
	{Name: "tracing", Hint: "sample fewer traces, or record fewer spans and attributes", prefixes: []string{"go.opentelemetry.io/otel/sdk/trace."}},
	{Name: "capturing stack traces", Hint: "capture them only when they are going to be shown", prefixes: []string{
		"runtime.Caller", "runtime.Stack", "runtime/debug.Stack", "runtime.(*Frames).",
	}},
	{Name: MakingErrors, Hint: "find out why the call fails so often", prefixes: []string{"fmt.Errorf", "errors.New", "errors.Join", "github.com/pkg/errors.", "google.golang.org/grpc/status.Error"}},
	{Name: "formatting", Hint: "format only what is going to be read, keep the text, or use strconv's Append functions", prefixes: []string{"fmt."}},
	{Name: "sorting", Hint: "keep the data sorted as it changes, or use a heap where only the first few matter", prefixes: []string{
		"sort.Sort", "sort.Stable", "sort.Slice", "sort.Strings", "sort.Ints", "sort.Float64s", "slices.Sort",
	}},
	{Name: "templates", Hint: "keep the output for inputs that repeat", prefixes: []string{"text/template.", "html/template."}},
	{Name: "comparing by reflection", Hint: "write the comparison out, or compare a version or a hash", prefixes: []string{"reflect.DeepEqual", "github.com/google/go-cmp/"}},
	{Name: "reflection", Carrier: true, Hint: "work out each type's fields once, or write the code out", prefixes: []string{"reflect."}},
	{Name: "resolving names", Hint: "keep the answer for a while", prefixes: []string{"net.(*Resolver).", "net.Lookup"}},
	{Name: "starting processes", Hint: "start fewer, or keep their output for a while", prefixes: []string{"os/exec.", "os.StartProcess"}},
	{Name: "walking folders", Carrier: true, Hint: "walk only what has changed, or less often", prefixes: []string{
		"path/filepath.Walk", "path/filepath.Glob", "io/fs.WalkDir", "os.ReadDir",
	}},
	{Name: "serving HTTP", Carrier: true, prefixes: []string{
		"net/http.(*conn).", "net/http.(*connReader).", "net/http.(*response).", "net/http.(*Server).", "net/http.(*http2serverConn).",
	}},
	{Name: "HTTP requests", Carrier: true, Hint: "make fewer and larger requests", prefixes: []string{
		"net/http.(*Client).", "net/http.(*Transport).", "net/http.(*persistConn).", "net/http.(*http2ClientConn).",
	}},
	{Name: "gRPC", Carrier: true, prefixes: []string{"google.golang.org/grpc"}},
	{Name: "SQL queries", Carrier: true, Hint: "make fewer queries, and fetch fewer rows and columns", prefixes: []string{"database/sql."}},
	{Name: "network I/O", Carrier: true, Hint: "send fewer and larger messages", prefixes: []string{"net.(*conn).", "net.(*netFD).", "net.(*Buffers).", "net.(*TCPConn).", "net.(*UDPConn)."}},
	{Name: "file I/O", Carrier: true, Hint: "make fewer and larger calls, or keep what was read", prefixes: []string{"os.(*File).", "os.Open", "os.ReadFile", "os.WriteFile", "os.Stat", "os.Lstat"}},
	{Name: "converting numbers and times", Carrier: true, prefixes: []string{"strconv.", "time.Parse", "time.Time.Format", "time.Time.AppendFormat"}},
	{Name: "string handling", Carrier: true, prefixes: []string{"strings."}},
	{Name: "concatenating strings", Carrier: true, Hint: "build long text in a strings.Builder", prefixes: []string{"runtime.concatstring"}},
	{Name: "calls into C", Carrier: true, prefixes: []string{"runtime.cgocall"}},
}

// Does reports whether a function of the work of that name is on the stack.
func (s Stack) Does(name string) bool {
	return slices.ContainsFunc(works, func(w *Work) bool { return w.Name == name && s.Under(w.prefixes...) })
}

// Works finds the work of functions, and remembers its answers. The zero value is ready.
type Works struct{ known map[*Frame]*Work }

// Of returns the work that f's library does, or nil if it is not a well-known one.
func (w *Works) Of(f *Frame) *Work {
	found, ok := w.known[f]
	if ok {
		return found
	}
	longest := 0
	for _, work := range works {
		for _, prefix := range work.prefixes {
			if len(prefix) > longest && strings.HasPrefix(f.Function, prefix) {
				found = work
				longest = len(prefix)
			}
		}
	}
	if w.known == nil {
		w.known = map[*Frame]*Work{}
	}
	w.known[f] = found
	return found
}
