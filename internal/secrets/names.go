package secrets

import (
	"slices"
	"strings"
	"unicode"
)

var (
	// secretEndings also match inside a word, as in PGPASSWORD.
	secretEndings = []string{
		"password", "passwords", "passwd", "passphrase", "passcode", "secret", "token", "credential", "credentials",
		"apikey", "authkey", "accesskey", "secretkey", "privatekey", "authorization",
		"requirepass", "storepass", "keypass", "sshpass", "masterauth",
	}

	// likelyWords name a secret unless the value is a path or a switch.
	likelyWords = []string{
		"pass", "passin", "passout", "pwd", "pw", "key", "auth", "creds", "cookie", "setcookie",
		"bearer", "jwt", "psk", "pat", "sig", "signature", "salt", "secrets",
	}

	// plainKeys come before "key" in the name of one that opens nothing.
	plainKeys = []string{"sort", "partition", "primary", "foreign", "public", "pub", "routing", "cache", "shard", "group", "label", "host", "hash"}

	// aboutWords follow a secret's name in that of a setting about it.
	aboutWords = []string{
		"file", "files", "filename", "path", "dir", "directory", "fd", "stdin", "env", "var", "command", "cmd", "helper",
		"name", "namespace", "ref", "arn", "url", "uri", "endpoint", "addr", "address", "server", "host", "port",
		"ttl", "timeout", "expiry", "expiration", "lifetime", "age", "duration", "interval", "period", "refresh",
		"length", "len", "size", "count", "limit", "max", "min", "rate", "bucket", "budget",
		"type", "mode", "method", "format", "policy", "provider", "plugin", "store", "backend", "config", "cache", "header",
		"enabled", "disabled", "required", "prompt", "auth", "authentication", "encryption", "issuer", "audience", "webhook",
	}

	// switchWords start the name of an option that takes no secret.
	switchWords = []string{"no", "ask", "prompt", "skip", "enable", "disable", "use", "show", "with", "without", "allow", "max", "min"}

	switchValues = []string{"true", "false", "yes", "no", "on", "off", "none"}

	// tokenPrefixes start well-known tokens; "eyJ" starts every JWT.
	tokenPrefixes = []string{"ghp_", "gho_", "ghs_", "ghu_", "github_pat_", "glpat-", "xoxb-", "xoxp-", "sk_live_", "sk-ant-", "sk-proj-", "hvs.", "AKIA", "AIza", "eyJ"}
)

// minTokenLength is that of an AWS key id, the shortest of the well-known tokens.
const minTokenLength = 20

// isSecret reports whether an option, variable, header or parameter of this
// name and value holds a secret.
func isSecret(name, value string) bool {
	words := splitName(name)
	if len(words) == 0 || value == "" || slices.Contains(switchValues, strings.ToLower(value)) ||
		name[0] == '-' && slices.Contains(switchWords, words[0]) {
		return false
	}
	for i, word := range slices.Backward(words) {
		last := i == len(words)-1
		switch {
		case slices.ContainsFunc(secretEndings, func(end string) bool { return strings.HasSuffix(word, end) }):
			return !strings.HasPrefix(word, "credential") || !isPath(value)
		case last && slices.Contains(likelyWords, word):
			return !isPath(value) && (word != "key" || i == 0 || !slices.Contains(plainKeys, words[i-1]))
		case slices.Contains(aboutWords, word):
			return false
		case word == "key" && i > 0 && (words[i-1] == "api" || words[i-1] == "private"):
			return !isPath(value)
		}
	}
	return false
}

// splitName returns the lower-case words of --db-password, DB_PASSWORD or dbPassword2.
func splitName(name string) (words []string) {
	start := 0
	for i := 0; i <= len(name); i++ {
		letter := i < len(name) && unicode.IsLetter(rune(name[i]))
		if letter && (i == start || !unicode.IsUpper(rune(name[i])) || !unicode.IsLower(rune(name[i-1]))) {
			continue
		}
		if i > start {
			words = append(words, strings.ToLower(name[start:i]))
		}
		if start = i; !letter {
			start++
		}
	}
	return words
}

// isPath is strict, as base64 can start with a slash too.
func isPath(value string) bool {
	value = strings.TrimPrefix(value, "file:")
	has := func(test func(string, string) bool, parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return test(value, part) })
	}
	top, _, _ := strings.Cut(strings.TrimPrefix(value, "/"), "/")
	return has(strings.HasPrefix, "./", "../", "~/") || has(strings.HasSuffix, ".pem", ".key", ".json", ".crt", ".p12") ||
		strings.HasPrefix(value, "/") && (top == strings.ToLower(top) || top == "Users")
}

func isToken(word string) bool {
	return len(word) >= minTokenLength && slices.ContainsFunc(tokenPrefixes, func(p string) bool { return strings.HasPrefix(word, p) })
}

// nameEnd returns where the name that starts at text[i] ends.
func nameEnd(text string, i int) int {
	for i < len(text) && isNameByte(text[i]) {
		i++
	}
	return i
}

func isNameByte(c byte) bool {
	return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_' || c == '.'
}
