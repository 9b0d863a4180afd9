// Checks passwords for the nodes of a chat server, each of which writes its requests to a pipe.
//
// Symptom: cpu
// Kind: error loop
// Source: https://github.com/safchain/ejabberd-go-auth/issues/1
// Lead: busy-loop
package main

import (
	"bufio"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"strings"

	"example.com/field/harness"
)

const users = 500

// accounts holds the digest of each user's password.
type accounts map[string][sha256.Size]byte

// allows checks a request of the form auth:USER:HOST:PASSWORD.
func (a accounts) allows(request string) bool {
	fields := strings.Split(request, ":")
	if len(fields) != 4 || fields[0] != "auth" {
		return false
	}
	return a[fields[1]] == sha256.Sum256([]byte(fields[3]))
}

// serve answers requests, each of which follows its length in two bytes.
func (a accounts) serve(input io.Reader) {
	in := bufio.NewReader(input)
	for { // CAUSE
		var length uint16
		err := binary.Read(in, binary.BigEndian, &length) // CAUSE
		if err != nil && harness.Fixed {
			return
		}
		if length == 0 {
			continue // CAUSE
		}
		request := make([]byte, length)
		harness.Must(io.ReadFull(in, request))
		if a.allows(string(request)) {
			harness.Sink.Add(1)
		}
	}
}

// attach serves a new node, and returns the node's end of the pipe.
func (a accounts) attach() *os.File {
	r, w, err := os.Pipe()
	harness.Check(err)
	go a.serve(r)
	return w
}

func login(node io.Writer, user int) {
	request := fmt.Sprintf("auth:user%d:chat.example:word%d", user, user)
	frame := binary.BigEndian.AppendUint16(nil, uint16(len(request)))
	harness.Must(node.Write(append(frame, request...)))
}

func main() {
	harness.Start()
	known := accounts{}
	for i := range users {
		known[fmt.Sprint("user", i)] = sha256.Sum256(fmt.Append(nil, "word", i))
	}
	retired := known.attach()
	login(retired, 1)
	harness.Check(retired.Close())
	active := known.attach()
	go harness.Pace(200, func(n int) { login(active, n%users) })
	harness.Run()
}
