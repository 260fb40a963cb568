package arrayfile

import (
	"cmp"
	"math"

	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file is the exchange of two-phase I/O. The file is cut into chunks at multiples of their
// size, and each of a few ranks, the aggregators, gets a stretch of them. In each round every
// aggregator has one chunk in memory, and trades with each rank the cells of that rank's block
// that lie in it. Every rank can work out every such piece, so the messages have nothing but cells.

// A span is the numbers from one up to another.
type span struct{ from, to int }

func (s span) len() int { return s.to - s.from }

// An exchange is what all ranks know of one pass over a file.
type exchange struct {
	*call
	start, size int // in bytes: where the elements start in the file, and where it ends
	width       int // of an element in the file
	chunk       int
	rounds      int
	// aggregators has the place of each rank among those, or -1.
	aggregators []int
	// inFile has each rank's cells, and inMemory those of this one.
	inFile   []block.Placement
	inMemory block.Placement

	// out and in hold one piece each, and held an aggregator's chunk.
	out, in, held []byte
}

// newExchange is collective. parts has the cells that each rank gives or wants of an array, which
// is stored in a given order. This rank keeps its own in a row-major slice that holds holder.
func (k *call) newExchange(start, width int, order block.Order, array block.Box, parts []block.Box, holder block.Box) (*exchange, error) {
	me, ranks := k.comm.Rank(), k.comm.Size()
	x := &exchange{call: k, start: start, size: start + array.Volume()*width, width: width}
	x.chunk = k.chunk * max(divideUp(width, k.chunk), 1)
	for _, part := range parts {
		x.inFile = append(x.inFile, block.Place(part, array, order, order))
	}
	x.inMemory = block.Place(parts[me], holder, block.RowMajor, order)

	// The aggregators are spread evenly over the ranks, and so over their nodes. The nodes
	// themselves do not count, since a replacement may be on another.
	chunks := divideUp(x.size, x.chunk)
	count := max(min(chunks, int(math.Ceil(math.Sqrt(float64(ranks))))), 1)
	x.rounds = divideUp(chunks, count)
	x.aggregators = make([]int, ranks)
	for rank := range ranks {
		x.aggregators[rank] = -1
	}
	for place := range count {
		x.aggregators[place*ranks/count] = place
	}

	// A chunk's first and last elements may reach beyond it.
	room := min(x.chunk+2*width, x.size)
	var errs [3]error
	if x.aggregators[me] >= 0 {
		x.held, errs[0] = memory.Make[byte](room)
	} else {
		room = min(room, parts[me].Volume()*width)
	}
	x.out, errs[1] = memory.Make[byte](room)
	x.in, errs[2] = memory.Make[byte](room)
	return x, k.agree(cmp.Or(errs[:]...))
}

func divideUp(n, by int) int { return (n + by - 1) / by }

// chunkOf returns the bytes of the file that a rank has in a round. Most ranks have none.
func (x *exchange) chunkOf(rank, round int) span {
	place := x.aggregators[rank]
	from := (place*x.rounds + round) * x.chunk
	if place < 0 || from >= x.size {
		return span{}
	}
	return span{from, min(from+x.chunk, x.size)}
}

// touching returns the elements of which any byte lies in a chunk.
func (x *exchange) touching(chunk span) span {
	return span{max(chunk.from-x.start, 0) / x.width, x.startingIn(chunk).to}
}

// startingIn returns the elements whose first bytes lie in a chunk.
func (x *exchange) startingIn(chunk span) span {
	return span{divideUp(max(chunk.from-x.start, 0), x.width), divideUp(max(chunk.to-x.start, 0), x.width)}
}

// offsetOf returns where an element starts in the file.
func (x *exchange) offsetOf(element int) int { return x.start + element*x.width }

// pieceOf returns the numbers of those of a rank's cells that are among some elements of the file.
func (x *exchange) pieceOf(rank int, elements span) span {
	if elements.len() == 0 {
		return span{}
	}
	return span{x.inFile[rank].Before(elements.from), x.inFile[rank].Before(elements.to)}
}

// A side says, for one direction of a round, which cells go to or come from each other rank, and
// moves those between their places and a message.
type side struct {
	piece func(peer int) span
	move  func(peer int, piece span, message []byte)
}

// trade is collective, and is one round. At step s each rank sends to the one s after it, and
// receives from the one s before. So no two wait for each other, and each holds one piece at a time.
func (x *exchange) trade(send, receive side) error {
	me, ranks := x.comm.Rank(), x.comm.Size()
	for step := range ranks {
		dest, source := (me+step)%ranks, (me+ranks-step)%ranks
		sent, received := send.piece(dest), receive.piece(source)
		out, in := x.out[:sent.len()*x.width], x.in[:received.len()*x.width]
		if len(out) == 0 && len(in) == 0 {
			continue
		}
		send.move(dest, sent, out)
		if step == 0 {
			in = out
		} else if _, err := mpi.Sendrecv(x.ctx, x.comm, out, peerFor(out, dest), 0, in, peerFor(in, source), 0); err != nil {
			x.comm.Revoke() // or the others would wait for this rank
			return err
		}
		receive.move(source, received, in)
	}
	return nil
}

func peerFor(message []byte, peer int) int {
	if len(message) == 0 {
		return mpi.ProcNull
	}
	return peer
}
