package upload

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// The statuses of HTTP that matter here.
const (
	statusOK           = 200
	statusStored       = 204
	statusUnauthorized = 401
	statusNotFound     = 404
	statusWrongMethod  = 405
	statusTimeout      = 408
	statusConflict     = 409
	statusTooLarge     = 413
	statusTooMany      = 429
	statusServerError  = 500
)

// maxReason is how much of a refusal is quoted.
const maxReason = 200

var errNotHTTP = errors.New("its answer is not HTTP; is it 'gowhy serve'?")

// readAnswer returns nil if the upload was stored. That answer has no body, and after
// any other the connection is closed, so no body ever has to be read to its end.
func readAnswer(in *bufio.Reader) error {
	for {
		line, err := in.ReadSlice('\n')
		if len(line) == 0 {
			return err
		}
		protocol, rest, _ := bytes.Cut(line, []byte(" "))
		status, bad := strconv.Atoi(string(rest[:min(len(rest), len("200"))]))
		if bad != nil || !bytes.HasPrefix(protocol, []byte("HTTP/1.")) {
			return errNotHTTP
		}
		length, err := readHeaders(in)
		switch {
		case err != nil || status == statusStored:
			return err
		case status >= statusOK:
			text, _ := io.ReadAll(io.LimitReader(in, min(length, maxReason))) // the status says enough
			reason, _, _ := strings.Cut(strings.TrimSpace(string(text)), "\n")
			return &refusal{status, reason}
		}
	}
}

// readHeaders returns the length of the body, or zero if that is not stated.
func readHeaders(in *bufio.Reader) (length int64, err error) {
	for {
		line, more, err := in.ReadLine()
		if len(line) == 0 {
			return length, err
		}
		if name, value, _ := bytes.Cut(line, []byte(":")); bytes.EqualFold(name, []byte("Content-Length")) {
			length, _ = strconv.ParseInt(string(bytes.TrimSpace(value)), 10, 64)
		}
		for more { // a line longer than the buffer
			if _, more, err = in.ReadLine(); err != nil {
				return 0, err
			}
		}
	}
}

// A refusal is an answer other than that the upload was stored.
type refusal struct {
	status int
	reason string
}

func (r *refusal) Error() string {
	switch r.status {
	case statusUnauthorized:
		return "it needs its token, and got none or another; set TOPID_TOKEN or give -token-file"
	case statusOK, statusNotFound, statusWrongMethod:
		return fmt.Sprintf("it takes no uploads (status %d); is it 'gowhy serve'?", r.status)
	}
	return fmt.Sprintf("status %d: %s", r.status, r.reason)
}

// endsRun reports whether err says that the server takes no more of this run.
func endsRun(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	return refused && (r.status == statusConflict || r.status == statusTooLarge)
}

// isMistake reports whether err comes from a wrong setting, which waiting will not mend.
func isMistake(err error) bool {
	r, refused := errors.AsType[*refusal](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	return untrusted || notTLS || errors.Is(err, errNotHTTP) ||
		refused && r.status < statusServerError && r.status != statusTooMany && r.status != statusTimeout
}
