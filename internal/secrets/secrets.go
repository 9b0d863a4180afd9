// Package secrets masks what looks like a secret in a command line, so that the
// line can be stored and shared.
//
// It goes by names and shapes, and cannot know a secret that is passed as a
// bare argument. In doubt it masks. It uses no regexp, which would add to
// topid's memory.
package secrets

import (
	"slices"
	"strings"
)

// Mask stands in for a secret, whatever its length.
const Mask = "***"

// Args returns a command's arguments with secrets masked. It does not change
// args, and returns args itself if they hold none.
func Args(args []string) []string {
	masked := args
	var s scanner
	for i, arg := range args {
		var before string
		if i > 0 {
			before = args[i-1]
		}
		text := s.argument(before, arg, len(args) == 1)
		if text == arg {
			continue
		}
		if &masked[0] == &args[0] {
			masked = slices.Clone(args)
		}
		masked[i] = text
	}
	return masked
}

// Line is Args for arguments that are joined by spaces, or for a shell script.
// A secret with a space in it is masked whole only if it is quoted.
func Line(line string) string {
	var s scanner
	return s.mask(line)
}

// argument masks one argument. Unlike a word of a line, its end is certain.
func (s *scanner) argument(before, arg string, alone bool) string {
	if s.takesSecret(before, arg) {
		return Mask
	}
	if user, ok := s.login(before, arg); ok {
		return user + ":" + Mask
	}
	// A lone argument is a title that the process gave itself.
	script := alone || strings.HasPrefix(before, "-") && !strings.HasPrefix(before, "--") && strings.HasSuffix(before, "c")
	if name := arg[:nameEnd(arg, 0)]; !script && len(arg) > len(name)+1 {
		separator, value := arg[len(name)], arg[len(name)+1:]
		if separator == '=' && isSecret(name, value) {
			return name + "=" + Mask
		}
		if separator == ':' && value[0] == ' ' && isSecret(name, value[1:]) {
			return name + ": " + Mask
		}
	}
	return s.mask(arg)
}

// shortOptions are the one-letter options that take a password, by program.
var shortOptions = map[string]string{
	"sshpass": "-p", "mongo": "-p", "mongosh": "-p", "mongodump": "-p", "mongorestore": "-p",
	"login":     "-p", // as in "docker login"
	"redis-cli": "-a", "redis-benchmark": "-a", "valkey-cli": "-a",
	"ldapsearch": "-w", "ldapmodify": "-w", "ldapadd": "-w",
	"ipmitool": "-P", "sqlcmd": "-P", "mosquitto_pub": "-P", "mosquitto_sub": "-P",
}

// noteProgram remembers a word that names a program with options of its own.
func (s *scanner) noteProgram(name string) {
	if shortOptions[name] != "" || name == "curl" || isMySQL(name) {
		s.program = name
	}
}

// isMySQL reports whether a program takes its password as -pPASSWORD.
func isMySQL(program string) bool {
	return strings.HasPrefix(program, "mysql") || strings.HasPrefix(program, "mariadb")
}

// takesSecret reports whether value, which follows option, is a secret.
func (s *scanner) takesSecret(option, value string) bool {
	switch {
	case len(option) < 2 || option[0] != '-' || value == "" || nameEnd(option, 0) < len(option):
		return false
	case option == shortOptions[s.program]:
		s.program = "" // sshpass's -p is followed by ssh's
		return true
	}
	return !strings.HasPrefix(value, "--") && !isShortOption(value) && isSecret(option, value)
}

// isShortOption tells "-v" and "-host" from a secret that starts with a dash.
func isShortOption(word string) bool {
	name, _, _ := strings.Cut(word, "=")
	return name != "" && name[0] == '-' && (len(name) == 2 || strings.Trim(name, "-_.abcdefghijklmnopqrstuvwxyz") == "")
}

// login returns the user of curl's "-u user:password".
func (s *scanner) login(option, value string) (user string, ok bool) {
	user, _, ok = strings.Cut(value, ":")
	return user, ok && s.program == "curl" && (option == "-u" || option == "-U" || option == "--user" || option == "--proxy-user")
}
