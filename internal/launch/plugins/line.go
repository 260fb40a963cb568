// Package plugins is the line on which a program tells the railyard command about its
// transports, which the command cannot know. The command opens it only for `railyard info
// PROGRAM`, and for a job that is given flags of transports that the command lacks.
//
// A process calls each time that it is about to read its settings:
//
//	program                     command
//	Hello: its transports     →
//	                          ← Answer: the flags for them, and whether this is a survey
//
// Unless it is a survey, the program then hangs up and goes on. In a survey it sends three
// Steps, and the command lets no rank go on until it has the same step of all:
//
//	its card                  →
//	                          ← a Step with the card of each rank
//	its part of the report    →
//	                          ← an empty Step
//	that it has closed all    →
//
// Invariant: a call that is surveyed, or whose flags are wrong, does not return to the program
// while the command lives. The command ends the process instead, so its work never runs.
//
// The launcher's own line would not do, since a program need not join the launcher's job.
package plugins

import (
	"bufio"
	"cmp"
	"encoding/json"
	"io"
	"net"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/launch/survey"
)

// variable holds the password of the command's socket, and then its address. Only a program
// that reads it has its name in its executable, so the name changes whenever the messages do.
const variable = "RAILYARD_LAUNCHER_PLUGINS_V1"

const (
	passwordSize = 26 // as from rand.Text
	maxMessage   = 16 << 20
)

// A Hello lists a program's transports.
type Hello struct {
	// Rank is the caller's, as the launcher numbers its processes.
	Rank int
	// Settings holds what each transport declares, by the transport's name.
	Settings map[string][]btl.Setting
	// Error is why the program's transports cannot be used, if so.
	Error string
}

// A Flag gives a value to a setting of one of the program's transports.
type Flag struct {
	// Name is as the user wrote it, with the dashes.
	Name                  string
	Transport, Key, Value string
}

// An Answer tells a program how to go on.
type Answer struct {
	Flags []Flag
	// Ranks is the size of the job to survey, or 0 if the program is to do its work.
	Ranks  int
	Secret []byte
}

// A Step is one message of a survey.
type Step struct {
	Card   []byte
	Report survey.Report
	// Error, if it is not empty, ends the survey.
	Error string
}

// A Line carries the messages of one call, each as a line of JSON.
type Line struct {
	conn  net.Conn
	input *bufio.Scanner
}

func newLine(conn net.Conn) *Line {
	input := bufio.NewScanner(conn)
	input.Buffer(nil, maxMessage)
	return &Line{conn: conn, input: input}
}

func send[T any](l *Line, message T) error { return json.NewEncoder(l.conn).Encode(message) }

func receive[T any](l *Line) (message T, err error) {
	more := l.input.Scan()
	if !more {
		return message, cmp.Or(l.input.Err(), io.ErrUnexpectedEOF)
	}
	err = json.Unmarshal(l.input.Bytes(), &message)
	return message, err
}

// Send sends a step.
func (l *Line) Send(s Step) error { return send(l, s) }

// Receive waits for a step.
func (l *Line) Receive() (Step, error) { return receive[Step](l) }

// Close hangs up.
func (l *Line) Close() {
	_ = l.conn.Close() // all that matters has been read or written
}
