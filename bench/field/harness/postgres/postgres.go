// Package postgres is a stand-in database for a child process. It speaks just enough of
// PostgreSQL's simple-query protocol for github.com/lib/pq, so queries can have no parameters.
package postgres

import (
	"bufio"
	"bytes"
	"database/sql"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"example.com/field/harness"
	"example.com/field/harness/web"
)

const roleName = "database"

// A Plan says how long a query takes, and how many rows of one integer column it returns.
type Plan func(query string) (cost time.Duration, rows int)

// Role returns the database's role, for harness.Start.
func Role(plan Plan) harness.Role {
	return harness.Role{Name: roleName, Run: func() {
		listener := web.Listen()
		fmt.Println(listener.Addr())
		for {
			go serve(harness.Must(listener.Accept()), plan)
		}
	}}
}

// Open starts the database and returns a pool of at most conns connections to it.
// The program must import the driver, github.com/lib/pq.
func Open(conns int) *sql.DB {
	address := harness.Spawn(roleName, "")
	db := harness.Must(sql.Open("postgres", "postgres://app:app@"+address+"/app?sslmode=disable"))
	db.SetMaxOpenConns(conns)
	db.SetMaxIdleConns(conns)
	return db
}

// The kinds of message, by their names in the protocol.
const (
	authentication  = 'R'
	readyForQuery   = 'Z'
	simpleQuery     = 'Q'
	rowDescription  = 'T'
	dataRow         = 'D'
	commandComplete = 'C'
)

// The transaction statuses of a readyForQuery message.
const (
	idle          = "I"
	inTransaction = "T"
)

// oneIntColumn describes rows of one int4 named v, sent as text.
const oneIntColumn = "\x00\x01v\x00" + "\x00\x00\x00\x00\x00\x00" + "\x00\x00\x00\x17\x00\x04" + "\xff\xff\xff\xff\x00\x00"

// lengthSize is the size in bytes of a message's length, which counts itself.
const lengthSize = 4

func serve(conn net.Conn, plan Plan) {
	defer conn.Close()
	in := bufio.NewReader(conn)
	if _, err := readBody(in); err != nil { // the start-up message, which has no kind
		return
	}
	var out bytes.Buffer
	put(&out, authentication, "\x00\x00\x00\x00")
	status := idle
	for {
		put(&out, readyForQuery, status)
		if _, err := out.WriteTo(conn); err != nil {
			return
		}
		if kind, err := in.ReadByte(); err != nil || kind != simpleQuery {
			return
		}
		query, err := readBody(in)
		if err != nil {
			return
		}
		cost, rows := plan(query)
		time.Sleep(cost)
		switch verb, _, _ := strings.Cut(query, " "); verb {
		case "BEGIN":
			status = inTransaction
			put(&out, commandComplete, verb+"\x00")
		case "COMMIT", "ROLLBACK":
			status = idle
			put(&out, commandComplete, verb+"\x00")
		case "SELECT":
			put(&out, rowDescription, oneIntColumn)
			for i := range rows {
				put(&out, dataRow, fmt.Sprintf("\x00\x01\x00\x00\x00\x03%03d", (i+1)%1000))
			}
			put(&out, commandComplete, fmt.Sprintf("SELECT %d\x00", rows))
		default:
			put(&out, commandComplete, "UPDATE 1\x00")
		}
	}
}

// readBody reads a message's length and body, and returns the body without its closing zeros.
func readBody(in io.Reader) (string, error) {
	var length uint32
	if err := binary.Read(in, binary.BigEndian, &length); err != nil {
		return "", err
	}
	body := make([]byte, max(length, lengthSize)-lengthSize)
	_, err := io.ReadFull(in, body)
	return strings.TrimRight(string(body), "\x00"), err
}

func put(out *bytes.Buffer, kind byte, body string) {
	out.WriteByte(kind)
	out.Write(binary.BigEndian.AppendUint32(nil, uint32(len(body)+lengthSize)))
	out.WriteString(body)
}
