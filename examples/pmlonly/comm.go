package main

import (
	"context"
	"encoding/binary"

	"github.com/railyard-mpi/railyard/pml"
)

// int64s is this MPI's one datatype. A message with another signature fails its receive.
var int64s = pml.Layout{Signature: 1, Size: 8}

func send(ctx context.Context, p *pml.Comm, values []int64, dest, tag int) error {
	buf, err := binary.Append(nil, binary.LittleEndian, values)
	if err != nil {
		return err
	}
	return p.Send(ctx, buf, int64s, dest, tag, pml.Standard)
}

// receive takes a message of any length. Claim tells the length, and keeps other receives off the message.
func receive(ctx context.Context, p *pml.Comm, source, tag int) ([]int64, error) {
	message, status, err := p.Claim(ctx, source, tag)
	if err != nil {
		return nil, err
	}
	buf := make([]byte, status.Count)
	if status, err = message.Irecv(buf, int64s).Wait(ctx); err != nil {
		return nil, err
	}
	values := make([]int64, status.Count)
	_, err = binary.Decode(buf, binary.LittleEndian, values)
	return values, err
}

// A comm is a communicator of this MPI.
type comm struct {
	engine   *pml.Engine
	p        *pml.Comm
	children uint64 // how many have been made from it
}

// dup needs no message: members that count alike arrive at the same id.
func (c *comm) dup() (*comm, error) {
	members := make([]int, c.p.Size())
	for rank := range members {
		members[rank] = c.p.Peer(rank)
	}
	c.children++
	p, err := c.engine.AddComm(c.p.ID().Child(c.children), members)
	if err != nil {
		return nil, err
	}
	return &comm{engine: c.engine, p: p}, nil
}

// sum adds up a value of each member along a binomial tree, and gives rank 0 the result.
func (c *comm) sum(ctx context.Context, value int64) (int64, error) {
	const tag = 0
	p, me := c.p.Collective(), c.p.Rank()
	for bit := 1; bit < p.Size(); bit *= 2 {
		if me&bit != 0 {
			return 0, send(ctx, p, []int64{value}, me-bit, tag)
		}
		if me+bit < p.Size() {
			part, err := receive(ctx, p, me+bit, tag)
			if err != nil {
				return 0, err
			}
			value += part[0]
		}
	}
	return value, nil
}
