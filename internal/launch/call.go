package launch

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"slices"

	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/status"
)

// This file has what a launcher's other goroutines ask of the root.

var noRoot = protocol.Reply{Error: "this launcher has no root"}

// calls holds those that wait for their answer.
type calls struct {
	last    uint64
	waiting map[uint64]chan<- protocol.Reply
}

func (c *calls) add(reply chan<- protocol.Reply) (id uint64) {
	if c.waiting == nil {
		c.waiting = make(map[uint64]chan<- protocol.Reply)
	}
	c.last++
	c.waiting[c.last] = reply
	return c.last
}

func (c *calls) answer(m protocol.Reply) {
	if reply, ok := c.waiting[m.ID]; ok {
		reply <- m
		delete(c.waiting, m.ID)
	}
}

func (c *calls) fail() {
	for _, reply := range c.waiting {
		reply <- noRoot
	}
	clear(c.waiting)
}

// call asks the root for a service, and waits. The loop must not call it.
func (l *launcher) call(ctx context.Context, c protocol.Call) ([]byte, error) {
	replies := make(chan protocol.Reply, 1)
	l.loop.Do(func() {
		if l.line == nil {
			replies <- noRoot
			return
		}
		c.ID, c.Ahead = l.calls.add(replies), l.line.Ahead()
		l.send(c)
	})
	reply := noRoot
	select {
	case reply = <-replies:
	case <-l.closed:
	case <-ctx.Done():
	}
	if reply.Error != "" {
		return nil, errors.New(reply.Error)
	}
	return reply.Data, nil
}

// report answers railyard status.
func (l *launcher) report(ctx context.Context) (report status.Report, err error) {
	data, err := l.call(ctx, protocol.Call{Service: protocol.Report})
	if err != nil {
		report = status.Report{Program: l.Program, Ranks: make([]status.Rank, l.Ranks)}
		for number := range report.Ranks {
			report.Ranks[number] = status.Rank{Rank: number, State: status.Starting, Detail: "cannot be asked, since " + err.Error()}
		}
	} else if err := json.Unmarshal(data, &report); err != nil {
		return status.Report{}, err
	}
	report.PID = os.Getpid()
	return report, nil
}

func (l *launcher) trace(from protocol.Birth, batch []byte) {
	_, _ = l.call(context.Background(), protocol.Call{Service: protocol.Trace, From: from, Data: batch}) // it is only missing from the picture
}

// A rootOutput is one of the root's two streams.
type rootOutput struct {
	launcher *launcher
	service  protocol.Service
}

func (o rootOutput) Write(p []byte) (int, error) {
	if _, err := o.launcher.call(context.Background(), protocol.Call{Service: o.service, Data: slices.Clone(p)}); err != nil {
		return 0, err
	}
	return len(p), nil
}

// ownInput gives rank 0 this launcher's standard input.
type ownInput struct{ *console.Input }

func (in ownInput) Open(protocol.Birth) (*os.File, io.Reader, error) { return in.Rewind() }

// rootInput gives rank 0 the root's, which also knows whether that is spent or typed.
type rootInput struct{ launcher *launcher }

func (in rootInput) Open(b protocol.Birth) (*os.File, io.Reader, error) {
	return nil, &rootReader{launcher: in.launcher, birth: b}, nil
}

func (rootInput) Spent() bool { return false }
func (rootInput) Typed() bool { return false }

type rootReader struct {
	launcher *launcher
	birth    protocol.Birth
	held     []byte
}

func (r *rootReader) Read(p []byte) (int, error) {
	if len(r.held) == 0 {
		var err error
		if r.held, err = r.launcher.call(context.Background(), protocol.Call{Service: protocol.Stdin, From: r.birth}); err != nil {
			return 0, err
		}
		if len(r.held) == 0 {
			return 0, io.EOF
		}
	}
	n := copy(p, r.held)
	r.held = r.held[n:]
	return n, nil
}
