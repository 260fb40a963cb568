package collective

import (
	"encoding/binary"
	"hash/fnv"
	"math/bits"
	"slices"

	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/board"
	"github.com/railyard-mpi/railyard/internal/collective/kernel"
	"github.com/railyard-mpi/railyard/internal/collective/reduction"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
)

// This file has the questions that the ranks settle before some calls. Their messages go under the
// call's own header.

// surveyAt is the meeting before which the ranks of each node survey it. A communicator that has
// fewer, as many do, never pays for that.
const surveyAt = 4

// A stage is how far a run has come in finding its schedule.
type stage uint8

const (
	unbegun stage = iota
	atNodes
	atOffer
	atOrder
	atPlan
)

// A question is a small collective of its own.
type question struct {
	answer []byte
	then   func(answer []byte)
	// These are the run's own meanwhile.
	spaces [][]byte
	kernel kernel.Func
}

// prepare takes a run that has no schedule to its next stage, and reports whether it could.
func (r *run) prepare() bool {
	g := r.g
	if r.stage == unbegun {
		g.history.remember(r.record)
		r.stage = atOrder
		if !g.placed || r.meeting == 1 && g.restored {
			if err := g.place(); err != nil {
				r.fail(err)
				return true
			}
		}
		switch {
		case r.meeting == 1 && g.port.Replays() && g.placement.Size > 1:
			r.stage = atNodes
		case r.meeting == surveyAt && !g.port.Replays():
			r.stage = atOffer
		}
	}
	if r.stage == atOrder {
		r.stage = atPlan
		if g.placement.AsksOrder(&r.call, r.tuning.choice(r.call.Kind)) {
			r.askOrder()
			return true
		}
	}
	if r.place == callLater && (r.stage == atOffer || r.stage == atPlan && r.supplied() != nil) {
		return false
	}
	switch r.stage {
	case atNodes:
		r.askNodes()
	case atOffer:
		r.makeOffer()
	default:
		r.findPlan()
	}
	return true
}

// ask has the run follow the schedule of a question, in which own is this rank's share. Shares
// that meet are combined by a bitwise or.
func (r *run) ask(kind algorithm.Kind, own []byte, length int, steps func(*schedule.Builder, *algorithm.Call), then func(answer []byte)) {
	g := r.g
	r.asked = &question{make([]byte, length), then, r.spaces, r.element.Kernel}
	r.spaces = [][]byte{schedule.In: own, schedule.Out: r.asked.answer, schedule.Slot: nil}
	r.element.Kernel = kernel.For(reduction.BitOr, layout.Uint8)
	c := algorithm.Call{Shape: algorithm.Shape{
		Kind: kind, Unit: 1, In: span{Space: schedule.In, Length: len(own)}, Out: span{Space: schedule.Out, Length: length},
	}}
	r.follow(write(&g.builder, nil, &c, 0, func() string {
		steps(&g.builder, &c)
		return ""
	}))
}

// answered follows the end of that schedule.
func (r *run) answered() {
	q := r.asked
	r.plan, r.asked, r.spaces, r.element.Kernel = nil, nil, q.spaces, q.kernel
	q.then(q.answer)
}

func (r *run) askAll(kind algorithm.Kind, own []byte, length int, then func([]byte)) {
	r.ask(kind, own, length, func(b *schedule.Builder, c *algorithm.Call) { r.g.placement.Plan(b, c, algorithm.Choice{}) }, then)
}

func (r *run) askNode(own []byte, then func([]byte)) {
	r.ask(algorithm.Allreduce, own, len(own), r.g.placement.PlanOnNode, then)
}

// askOrder finds out whether any rank has an operation of its own, which may not commute.
func (r *run) askOrder() {
	custom := []byte{0}
	if r.element.Op == reduction.Custom {
		custom[0] = 1
	}
	r.askAll(algorithm.Allreduce, custom, 1, func(anybody []byte) { r.call.Commutes = anybody[0] == 0 })
}

// askNodes is for a job under replay. A replacement gives the node of its first incarnation.
func (r *run) askNodes() {
	g, name := r.g, fnv.New64a()
	node, _ := g.port.Node(g.placement.Rank)
	_, _ = name.Write([]byte(node))
	own := binary.LittleEndian.AppendUint64(nil, g.port.Choose(name.Sum64()))
	r.askAll(algorithm.Allgather, own, len(own)*g.placement.Size, func(all []byte) {
		g.setNodes(algorithm.Label(g.placement.Size, func(rank int) [8]byte { return [8]byte(all[8*rank:]) }))
		r.stage = atOffer
	})
}

// A survey is what each rank tells the others of its node. It holds no pointers.
type survey struct {
	cores [128]byte // a bit for each that the rank may run on
	// The first rank may offer a board.
	transport [64]byte
	key       [32]byte
	offered   byte // the length of the transport's name
}

// makeOffer has the first rank of the node make a board, if it can. Under replay every message must
// pass through the log, so there is none.
func (r *run) makeOffer() {
	g := r.g
	ranks, place := g.placement.Neighbours()
	switch {
	case len(ranks) == 1:
		r.stage = atOrder
	case place > 0 || len(ranks) > board.MaxRanks || g.port.Replays() || !g.port.CanLend(ranks[1]):
		r.askCores(new(survey))
	default:
		var memory []byte
		r.unlocked(func() { memory, _ = g.engine.Alloc(board.Size(len(ranks))) }, func() { // without it, messages will do
			own := new(survey)
			if offer, ok := g.lend(memory, ranks[1]); ok && len(offer.Transport) <= len(own.transport) {
				own.key, own.offered = offer.Key, byte(copy(own.transport[:], offer.Transport))
			}
			if r.err == nil {
				r.askCores(own)
			}
		})
	}
}

func (g *Group) lend(memory []byte, to int) (offer drive.Offer, ok bool) {
	if memory != nil {
		offer, ok = g.port.Lend(memory, to)
	}
	if ok {
		g.useBoard(memory)
	}
	return offer, ok
}

// askCores finds out whether the node is crowded, and hands the offer out.
func (r *run) askCores(own *survey) {
	g := r.g
	if _, place := g.placement.Neighbours(); g.cfg.Simulated { // each has a core of its own
		own.cores[place/8%len(own.cores)] = 1 << (place % 8)
	} else {
		markCores(own.cores[:])
	}
	for word := range slices.Chunk(own.cores[:], 8) { // a replacement may be on other cores
		binary.LittleEndian.PutUint64(word, g.port.Choose(binary.LittleEndian.Uint64(word)))
	}
	r.askNode(layout.BytesAt(own), func(answer []byte) {
		all, cores := layout.At[survey](answer), 0
		for _, eight := range all.cores {
			cores += bits.OnesCount8(eight)
		}
		ranks, _ := g.placement.Neighbours()
		g.placement.Crowded = cores < len(ranks)
		g.forgetPlans()
		r.stage = atOrder
		if all.offered > 0 {
			r.askMapping(drive.Offer{Transport: string(all.transport[:min(int(all.offered), len(all.transport))]), Key: all.key})
		} else {
			g.dropBoard()
		}
	})
}

// askMapping has the node use its board if every rank has been able to map it.
func (r *run) askMapping(offer drive.Offer) {
	g := r.g
	if ranks, place := g.placement.Neighbours(); place > 0 {
		memory, ok := g.port.Map(ranks[0], offer)
		if ok && len(memory) == board.Size(len(ranks)) && layout.Aligned(memory, 8) {
			g.useBoard(memory)
		} else if ok {
			g.port.Unshare(nil)
		}
	}
	failed := []byte{0}
	if g.board == nil {
		failed[0] = 1
	}
	r.askNode(failed, func(anybody []byte) {
		r.stage = atOrder
		if anybody[0] != 0 {
			g.dropBoard()
			return
		}
		g.placement.Posts, g.placement.Board = true, true
		g.forgetPlans()
	})
}

// dropBoard lets go of a board that no rank has touched, or will.
func (g *Group) dropBoard() {
	if g.board != nil {
		g.board = nil
		g.port.Unshare(func() bool { return true })
	}
}
