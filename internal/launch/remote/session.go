package remote

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"time"
)

// A stage is how far a session has come. It only advances.
type stage int

const (
	loggingIn stage = iota
	preparing       // the script runs
	launching       // it has run railyard
	running         // that has its errand
)

// ssh takes up to sshWindow bytes ahead of the host, and their way there cannot be watched.
// They are given the time that they need at slowestRate, in bytes a second.
const (
	sshWindow   = 2 << 20
	slowestRate = 16 << 10
)

// A session is the front's side of the exchange with one host.
type session struct {
	starter *Starter
	in, out *os.File // the shell's
	lines   *bufio.Reader
	local   bool
	stage   stage
	payload []byte
	program string // its path on the host
}

func newSession(s *Starter, in, out *os.File, local bool, payload []byte) *session {
	return &session{starter: s, in: in, out: out, lines: bufio.NewReaderSize(out, maxPath), local: local, payload: payload}
}

// converse answers the host's markers until railyard has exited, and returns its code.
func (c *session) converse(loggedIn func()) (code int, err error) {
	err = c.send(strings.NewReader(c.starter.script))
	for err == nil {
		var mark string
		if mark, err = c.nextMarker(); err != nil {
			break
		}
		if text, ok := strings.CutPrefix(mark, markExit+" "); ok {
			return strconv.Atoi(text)
		}
		if c.stage != running {
			loggedIn()
			err = c.answer(mark)
		}
	}
	return 0, err
}

func (c *session) answer(mark string) error {
	c.allow(c.starter.patience)
	switch mark {
	case markHello:
		c.stage = preparing
	case markSendSelf:
		return c.sendFile(c.starter.self)
	case markSendProgram:
		return c.sendFile(c.starter.program)
	case markRun:
		c.stage = launching
		path, err := c.lines.ReadSlice(0)
		c.program = strings.TrimSuffix(string(path), "\x00")
		return err
	case markSendErrand:
		return c.send(bytes.NewReader(encodeErrand(c.local, c.program, c.payload)))
	case markReceived:
		c.stage = running
		return c.out.SetReadDeadline(time.Time{})
	default:
		return ownError{errors.New("its railyard is of another version: install the same one as here")}
	}
	return nil
}

// allow sets the time within which the next marker must come. Other output does not extend it.
func (c *session) allow(d time.Duration) { _ = c.out.SetReadDeadline(time.Now().Add(d)) }

// nextMarker skips whatever else is on the output, such as the greetings of rc files.
func (c *session) nextMarker() (string, error) {
	for {
		line, err := c.lines.ReadSlice('\n')
		if errors.Is(err, bufio.ErrBufferFull) {
			continue
		}
		if err != nil {
			return "", err
		}
		if mark, ok := bytes.CutPrefix(line, []byte(markerPrefix)); ok {
			return string(bytes.TrimSpace(mark)), nil
		}
	}
}

func (c *session) sendFile(e executable) error {
	f, err := os.Open(e.path)
	if err != nil {
		return ownError{fmt.Errorf("copying: %w", err)}
	}
	defer f.Close()
	if info, err := f.Stat(); err != nil || info.Size() != e.size {
		return ownError{fmt.Errorf("%q changed while the job was starting: try again", e.path)}
	}
	return c.send(io.LimitReader(f, e.size))
}

// send goes on for as long as the host keeps taking bytes.
func (c *session) send(r io.Reader) error {
	sent, err := io.Copy(patientWriter{c.in, c.starter.patience}, r)
	c.allow(c.starter.patience + time.Duration(min(sent, sshWindow)/slowestRate)*time.Second)
	return err
}

// A patientWriter gives each write its own deadline.
type patientWriter struct {
	pipe     *os.File
	patience time.Duration
}

func (w patientWriter) Write(p []byte) (written int, err error) {
	for written < len(p) && err == nil {
		_ = w.pipe.SetWriteDeadline(time.Now().Add(w.patience))
		var n int
		n, err = w.pipe.Write(p[written:min(len(p), written+32<<10)])
		written += n
	}
	return written, err
}
