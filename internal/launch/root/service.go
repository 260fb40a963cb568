package root

import (
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
	"github.com/railyard-mpi/railyard/internal/trace"
)

// inputChunk is the most input that one Reply carries.
const inputChunk = 256 << 10

// A feed is the root's input, as one process of rank 0 reads it.
type feed struct {
	io.Reader
	run   *run
	birth protocol.Birth
}

// serve answers a Call. Whatever may block has a goroutine of its own.
func (r *Root) serve(m *member, c protocol.Call) {
	reply := func(data []byte, err error) {
		answer := protocol.Reply{ID: c.ID, Data: data}
		if err != nil {
			answer.Error = err.Error()
		}
		m.send(answer)
	}
	switch {
	case c.Service == protocol.Report:
		r.inquire(func(report status.Report) { reply(json.Marshal(report)) })
	case c.Service == protocol.Trace && r.Timeline != nil:
		from := trace.Source{Start: r.history.Restarts, Rank: c.From.Rank, Incarnation: c.From.Incarnation}
		// What is left of a malformed batch is only missing from the picture.
		go func() { reply(nil, r.Timeline.Add(from, c.Ahead, c.Data)) }()
	case c.Service == protocol.Stdout && r.Console != nil:
		go func() {
			r.Console.Stdout.Write(&m.stdout, c.Data)
			reply(nil, nil)
		}()
	case c.Service == protocol.Stderr && r.Console != nil:
		go func() {
			r.Console.Stderr.Write(&m.stderr, c.Data)
			reply(nil, nil)
		}()
	case c.Service == protocol.Stdin && r.Console != nil && r.feeds(c.From):
		from := r.input
		go func() {
			data := make([]byte, inputChunk)
			n, _ := io.ReadAtLeast(from, data, 1) // to the rank any error is the end
			reply(data[:n], nil)
		}()
	default:
		reply(nil, errors.New("the root does not offer that"))
	}
}

// feeds makes the input that of a process, and reports false if that is not the latest of rank 0.
func (r *Root) feeds(b protocol.Birth) bool {
	if r.run == nil || r.run.ranks[0].Birth != b {
		return false
	}
	if r.input != nil && r.input.run == r.run && r.input.birth == b {
		return true
	}
	file, reader, err := r.Console.Input.Rewind()
	if file != nil {
		reader = file
		// A read for an earlier process may be under way, and must not move this one's place.
		if at, err := file.Seek(0, io.SeekCurrent); err == nil {
			reader = io.NewSectionReader(file, at, math.MaxInt64-at)
		}
	}
	if reader == nil || err != nil {
		return false
	}
	r.input = &feed{reader, r.run, b}
	return true
}
