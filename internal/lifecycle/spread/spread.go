// Package spread gives every rank the cards of all, when each can so far reach
// only its neighbours in a tree. It sends four messages for each rank.
package spread

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/pml"
)

// Fanout is the most children that a rank has.
const Fanout = 16

// maxCard is the length of the longest card.
const maxCard = 64 << 10

// tag is that of every message. All have been received when Cards returns.
const tag = 0

// A place is a rank's in the tree, whose root is rank 0.
type place struct {
	parent   int // or pml.ProcNull
	children []int
}

func placeOf(rank, size int) place {
	p := place{parent: pml.ProcNull}
	if rank > 0 {
		p.parent = (rank - 1) / Fanout
	}
	for child := rank*Fanout + 1; child < min(size, (rank+1)*Fanout+1); child++ {
		p.children = append(p.children, child)
	}
	return p
}

// Neighbours returns the ranks that a rank must have added before it calls Cards.
func Neighbours(rank, size int) []int {
	p := placeOf(rank, size)
	if rank == 0 {
		return p.children
	}
	return append(p.children, p.parent)
}

// Cards is called by every member of c, and calls add with the cards of all, in no
// set order. It returns only after add has returned on every rank, so that nobody
// is called by a rank that it has not heard of.
func Cards(ctx context.Context, c *pml.Comm, own []byte, add func(cards [][]byte) error) error {
	p := placeOf(c.Rank(), c.Size())
	list, err := p.join(ctx, c, append(binary.AppendUvarint(nil, uint64(len(own))), own...))
	if err != nil {
		return err
	}
	cards, err := split(list, c.Size())
	if err != nil {
		return err
	}
	if err := add(cards); err != nil {
		return err
	}
	_, err = p.join(ctx, c, nil)
	return err
}

// join returns the pieces of all the ranks, end to end: up the tree, then down.
func (p place) join(ctx context.Context, c *pml.Comm, piece []byte) (all []byte, err error) {
	all = piece
	for _, child := range p.children {
		if all, err = receive(ctx, c, child, all); err != nil {
			return nil, err
		}
	}
	if p.parent != pml.ProcNull {
		if err := c.Send(ctx, all, pml.Layout{}, p.parent, tag, pml.Standard); err != nil {
			return nil, err
		}
		if all, err = receive(ctx, c, p.parent, nil); err != nil {
			return nil, err
		}
	}
	sends := make([]pml.Request, len(p.children))
	for i, child := range p.children {
		sends[i] = c.Isend(all, pml.Layout{}, child, tag, pml.Standard)
	}
	for _, send := range sends {
		_, failure := send.Wait(ctx)
		err = errors.Join(err, failure)
	}
	return all, err
}

// receive appends a neighbour's next message to list.
func receive(ctx context.Context, c *pml.Comm, from int, list []byte) ([]byte, error) {
	status, err := c.Probe(ctx, from, tag)
	if err != nil {
		return nil, err
	}
	if limit := c.Size() * (binary.MaxVarintLen32 + maxCard); status.Count > limit {
		return nil, fmt.Errorf("rank %d sends %d bytes of cards; the limit is %d", from, status.Count, limit)
	}
	list = append(list, make([]byte, status.Count)...)
	_, err = c.Recv(ctx, list[len(list)-status.Count:], pml.Layout{}, from, tag)
	return list, err
}

// split undoes the joining of n cards, each behind its length.
func split(list []byte, n int) ([][]byte, error) {
	cards := make([][]byte, 0, n)
	for len(list) > 0 && len(cards) < n {
		size, used := binary.Uvarint(list)
		if used <= 0 || size > uint64(min(maxCard, len(list)-used)) {
			break
		}
		end := used + int(size)
		cards, list = append(cards, list[used:end:end]), list[end:]
	}
	if len(list) > 0 || len(cards) < n {
		return nil, fmt.Errorf("the list of %d cards is malformed after %d of them", n, len(cards))
	}
	return cards, nil
}
