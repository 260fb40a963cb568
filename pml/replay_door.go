package pml

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/replay"
)

// replayDoor is the calls of package replayer, which describes them.
type replayDoor struct{}

func init() { replay.Register[*Engine, *Comm, Request, Status](replayDoor{}) }

func (replayDoor) Of(e *Engine) replay.Replayer[*Comm] {
	if e.replay == nil {
		return nil
	}
	return e.replay
}

func (replayDoor) Choose(c *Comm, value uint64) uint64 {
	r := c.e.replay
	if r == nil {
		return value
	}
	c.e.enter()
	defer c.e.unlock()
	if !c.logged() {
		return value
	}
	key := r.name(streamChoice, c, 0, 0)
	if r.rejoin.catchingUp {
		value, _ = r.recall(key)
		r.review()
	} else if value != 0 {
		r.record(key, value)
	}
	return value
}

func (replayDoor) Go(c *Comm, fn func(context.Context) (Status, error)) Request {
	e := c.e
	req := e.Go(fn)
	if e.replay != nil && req.o.e == e {
		e.lock()
		defer e.unlock()
		if c.logged() {
			e.replay.noteOf(req.o).name = e.replay.name(streamTask, c, 0, 0)
		}
	}
	return req
}

func (replayDoor) Ended(ctx context.Context, n int, at func(i int) Request) error {
	if r := replayerOf(n, at); r != nil {
		_, err := r.waitAny(ctx, n, at, false)
		return err
	}
	return ctx.Err()
}

func (replayDoor) Scatters(r Request, memory []byte) {
	if r.o == nil || r.o.e.replay == nil {
		return
	}
	if e := r.enter(); e != nil {
		defer e.unlock()
		if n := r.o.note; n != nil {
			n.scattered = memory
		}
	}
}
