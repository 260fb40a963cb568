package arrayfile

import (
	"context"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/npy"
)

// write makes the file from blocks that make up their array. cells is the memory of this rank's.
func (k *call) write(cells []byte, blocks []*block.Geometry) (err error) {
	own := blocks[k.comm.Rank()]
	var header []byte
	if k.isNumPy() {
		header, err = npy.Encode(k.element, own.Global)
		if err != nil {
			return invalidf("%w", err) // every rank has the same
		}
	}
	element, dims := k.element.Peel()
	var parts []block.Box
	for _, b := range blocks {
		parts = append(parts, b.Interior().Extend(dims))
	}
	x, err := k.newExchange(len(header), element.Size, block.RowMajor, block.Whole(own.Global).Extend(dims), parts, own.WithGhosts().Extend(dims))
	if err != nil {
		return err
	}
	d := &draft{call: k}
	defer d.discard()
	if err := d.open(); err != nil {
		return err
	}
	for round := range x.rounds {
		chunk, err := x.gather(round, header, cells, element)
		if err != nil {
			return err
		}
		if err := k.agree(d.writeAt(chunk, x.chunkOf(k.comm.Rank(), round).from)); err != nil {
			return err
		}
	}
	if err := k.agree(d.finish()); err != nil {
		return err
	}
	k.ctx = context.WithoutCancel(k.ctx) // all ranks must learn whether the file is there
	return k.agree(d.publish())
}

// gather is collective. It returns the contents of this rank's chunk in a round.
func (x *exchange) gather(round int, header, cells []byte, element *npy.Type) ([]byte, error) {
	me := x.comm.Rank()
	chunk := x.chunkOf(me, round)
	elements := x.touching(chunk)
	base := min(chunk.from, x.offsetOf(elements.from)) // where held starts in the file
	err := x.trade(side{
		piece: func(peer int) span { return x.pieceOf(me, x.touching(x.chunkOf(peer, round))) },
		move: func(_ int, piece span, message []byte) {
			rest := message
			for index, n := range x.inMemory.Runs(piece.from, piece.to) {
				rest = rest[copy(rest, cells[index*x.width:][:n*x.width]):]
			}
			element.ClearPadding(message, 0)
		},
	}, side{
		piece: func(peer int) span { return x.pieceOf(peer, elements) },
		move: func(peer int, piece span, message []byte) {
			for index, n := range x.inFile[peer].Runs(piece.from, piece.to) {
				message = message[copy(x.held[x.offsetOf(index)-base:], message[:n*x.width]):]
			}
		},
	})
	if err != nil {
		return nil, err
	}
	contents := x.held[chunk.from-base : chunk.to-base]
	copy(contents, header[min(chunk.from, len(header)):])
	return contents, nil
}
