package check

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// A control is the channel over which the ranks keep in step. It is a runtime on the user's
// rails that trusts them as little as it can, and fails over among them as any other does.
//
// Invariant: once lost is set it stays so, and nothing more is sent.
type control struct {
	rank     int
	engine   *pml.Engine // nil if it could not be opened
	world    *mpi.Comm   // nil until it is connected
	patience time.Duration
	lost     error
}

// forControl changes a configuration to that of the control channel: frames only, always with
// checksums, and on the rails with the lowest priority, which are the plainest.
func forControl(cfg pml.Config) pml.Config {
	cfg.Checksum = pml.ChecksumAlways
	cfg.Rails.Transports = new(gates).around(cfg.Rails.Transports, func(string) access { return framesOnly })
	cfg.Rails.Policy = func(_ bml.Pair, rails []bml.RailState) (priorities []int) {
		for _, r := range rails {
			priorities = append(priorities, -r.Info.Priority)
		}
		return priorities
	}
	return cfg
}

// connect adds the peer. timeout is that of a step.
func (c *control) connect(card []byte, timeout time.Duration) (err error) {
	if c.world, err = worldOf(c.engine, card); err != nil {
		return err
	}
	c.patience = 3 * timeout // the peer may take a whole step and its grace longer than this rank
	c.lost = nil
	return nil
}

// worldOf adds the peer to an engine, and returns the communicator of the two.
func worldOf(engine *pml.Engine, card []byte) (*mpi.Comm, error) {
	if err := engine.AddPeers(card); err != nil {
		return nil, err
	}
	rt, err := mpi.FromEngine(engine)
	if err != nil {
		return nil, err
	}
	return rt.World(), nil
}

// exchange gives the peer a value, and returns those of both ranks.
func exchange[T any](ctx context.Context, c *control, own T) (both [2]T, err error) {
	if c.lost != nil {
		return both, c.lost
	}
	peer := 1 - c.rank
	theirs, err := bounded(ctx, c.patience, func(ctx context.Context) (theirs T, err error) {
		out, err := json.Marshal(own)
		if err != nil {
			return theirs, err
		}
		send := mpi.Isend(c.world, out, peer, 0)
		in, _, err := mpi.RecvSlice[byte](ctx, c.world, peer, 0)
		if err != nil {
			return theirs, err
		}
		if err := mpi.WaitAll(ctx, send); err != nil {
			return theirs, err
		}
		return theirs, json.Unmarshal(in, &theirs)
	})
	if err != nil {
		c.lost = fmt.Errorf("rank %d cannot reach rank %d over any rail, or that rank has ended: %w", c.rank, peer, err)
		return both, c.lost
	}
	both[c.rank], both[peer] = own, theirs
	return both, nil
}

// part keeps rank 1 from exiting before rank 0 has written and shown the report.
func (c *control) part(ctx context.Context) {
	if _, err := exchange(ctx, c, none{}); err == nil || c.rank == 0 {
		return
	}
	// Rank 0 cannot say when it is done, and may not have noticed yet.
	select {
	case <-time.After(max(c.patience, time.Second)):
	case <-ctx.Done():
	}
}

// close leaves, once the peer has this rank's last message.
func (c *control) close(ctx context.Context) {
	if c.engine == nil {
		return
	}
	// The report is written by now, so there is nowhere for an error to go.
	_, _ = bounded(ctx, max(c.patience, time.Second), func(ctx context.Context) (none, error) {
		if c.lost != nil {
			c.engine.Abort()
			return none{}, nil
		}
		return none{}, c.engine.Close(ctx)
	})
}
