package algorithm

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A trial is one call by all the ranks.
type trial struct {
	kind     Kind
	labels   []int
	n        int // elements in a vector or a block
	root     int
	commutes bool
	choice   Choice
}

var trialKinds = []Kind{
	Barrier, Bcast, Reduce, Allreduce, ReduceScatter, Scan, Exscan, Gather, Gatherv, Scatter, Scatterv,
	Allgather, Allgatherv, Alltoall, Alltoallv,
}

func randomLabels(random *rand.Rand, size int) []int {
	nodes, labels := 1+random.IntN(1+random.IntN(size)), make([]int, size)
	for rank := range labels {
		labels[rank] = random.IntN(nodes)
	}
	if random.IntN(2) == 0 {
		slices.Sort(labels)
	}
	return Label(size, func(rank int) int { return labels[rank] })
}

func randomTrial(random *rand.Rand, kind Kind, size int) trial {
	x := trial{kind: kind, labels: randomLabels(random, size), root: random.IntN(size), commutes: random.IntN(2) == 0}
	x.n = random.IntN([]int{2, 30, 3000, 30000}[random.IntN(4)])
	if kind >= Gather || kind == ReduceScatter {
		x.n /= 1 + random.IntN(size)
	}
	if names := forcible[kinds[kind].like]; names != nil && random.IntN(4) == 0 {
		x.choice.Forced = names[random.IntN(len(names))]
	}
	x.choice.Early = kind.Meets() && random.IntN(4) == 0
	return x
}

// length returns how many elements go from one rank to another, where that varies.
func (x trial) length(from, to int) int {
	switch x.kind {
	case Gatherv, Allgatherv:
		return x.n * (from % 3)
	case Scatterv:
		return x.n * (to % 3)
	case Alltoallv:
		return x.n * ((2*from + to) % 3)
	}
	return x.n
}

func vector(rank, first, n int) []byte {
	v := make([]element, n)
	for i := range v {
		v[i] = operand(rank, first+i)
	}
	return layout.Bytes(v)
}

// process returns a rank that is ready for the call. It may choose to work in place.
func (x trial) process(rank int, inPlace bool) *process {
	size := len(x.labels)
	p := &process{at: Placement{Rank: rank, Size: size}, spaces: make([][]byte, schedule.FirstBlock)}
	p.at.SetNodes(x.labels)
	p.call.Shape = Shape{Kind: x.kind, Root: x.root, Unit: unit, Commutes: x.commutes}
	give := func(space schedule.Space, memory []byte) span {
		p.spaces[space] = memory
		return span{Space: space, Length: len(memory)}
	}
	block := func(memory []byte) span {
		p.spaces = append(p.spaces, memory)
		return span{Space: schedule.Space(len(p.spaces) - 1), Length: len(memory)}
	}
	in, out := x.n, x.n
	switch x.kind {
	case Barrier:
		in, out = 0, 0
	case ReduceScatter, Scatter:
		in *= size
	case Gather, Allgather:
		out *= size
	case Alltoall:
		in, out = in*size, out*size
	case Gatherv, Allgatherv, Scatterv, Alltoallv:
		in, out = x.length(rank, x.root), x.length(x.root, rank)
		for peer := range size {
			sent, room := vector(rank, peer*x.n, x.length(rank, peer)), make([]byte, unit*x.length(peer, rank))
			p.call.Ins, p.call.Outs = append(p.call.Ins, block(sent)), append(p.call.Outs, block(room))
			if inPlace && x.kind == Alltoallv {
				p.spaces[p.call.Ins[peer].Space] = append(sent, room...)
				p.call.Outs[peer].Space = p.call.Ins[peer].Space
			}
		}
	}
	p.call.In, p.call.Out = give(schedule.In, vector(rank, 0, in)), give(schedule.Out, make([]byte, unit*out))
	switch {
	case x.kind == Bcast && rank == x.root, inPlace && in == out && p.call.Ins == nil && x.kind != Bcast:
		copy(p.spaces[schedule.Out], p.spaces[schedule.In])
		p.call.In = p.call.Out
	case inPlace && (x.kind == ReduceScatter || x.kind == Scatter):
		p.spaces[schedule.Out], p.call.Overlaps = p.spaces[schedule.In], true
	case inPlace && (x.kind == Gather || x.kind == Allgather):
		copy(p.spaces[schedule.Out], p.spaces[schedule.In])
		p.spaces[schedule.In], p.call.Overlaps = p.spaces[schedule.Out], true
	}
	return p
}

// run makes the call on nodes that post or not, and are crowded or not, as chance has it.
func (x trial) run(random *rand.Rand) (*machine, error) {
	m, traits := new(machine), random.Uint64()
	for rank, node := range x.labels {
		p := x.process(rank, random.IntN(2) == 0)
		if ranks, _ := p.at.Neighbours(); len(ranks) > 1 {
			trait := traits >> (3 * (node % 20))
			p.at.Posts, p.at.Crowded = trait&1 == 0, trait&2 == 0
			p.at.Board = x.kind.Meets() || trait&4 == 0
		}
		m.ranks = append(m.ranks, p)
	}
	if err := m.run(x.choice, random); err != nil {
		return m, err
	}
	for rank, p := range m.ranks {
		if err := x.check(rank, p); err != nil {
			return m, fmt.Errorf("rank %d, by %s: %w", rank, p.name, err)
		}
	}
	return m, nil
}

func (x trial) check(rank int, p *process) error {
	size := len(x.labels)
	everybody := uint64(1)<<size - 1
	if x.kind.Meets() && p.heard != everybody {
		return fmt.Errorf("it finished having heard only of the ranks %b", p.heard)
	}
	expect := func(s span, ranks uint64, first int) error {
		for i, e := range elements(p.memory(s)) {
			if e.ranks != ranks || int(e.index) != first+i || e.disordered > 1 || e.disordered == 1 && !x.commutes {
				return fmt.Errorf("element %d is %+v, and not element %d of the ranks %b", i, e, first+i, ranks)
			}
		}
		return nil
	}
	switch out := p.call.Out; x.kind {
	case Bcast:
		return expect(out, 1<<x.root, 0)
	case Reduce, Gather, Gatherv:
		if rank != x.root {
			return nil
		}
	case ReduceScatter:
		return expect(out, everybody, rank*x.n)
	case Scan:
		return expect(out, 2<<rank-1, 0)
	case Exscan:
		return expect(out.Part(0, min(rank, 1)*out.Length), 1<<rank-1, 0)
	case Scatter, Scatterv:
		return expect(out, 1<<x.root, rank*x.n)
	}
	if x.kind < Gather {
		return expect(p.call.Out, everybody, 0)
	}
	first := 0
	if x.kind >= Alltoall {
		first = rank * x.n
	}
	for peer := range size {
		if err := expect(blocksOf(p.call.Outs, p.call.Out, size)(peer), 1<<peer, first); err != nil {
			return fmt.Errorf("block %d: %w", peer, err)
		}
	}
	return nil
}

func TestEveryAlgorithmGivesTheRightResultOnAnyPlacement(t *testing.T) {
	for _, kind := range trialKinds {
		t.Run(kind.String(), func(t *testing.T) {
			t.Parallel()
			for seed := range uint64(100) {
				random := rand.New(rand.NewPCG(seed, uint64(kind)))
				x := randomTrial(random, kind, 1+int(seed%20))
				if _, err := x.run(random); err != nil {
					t.Fatalf("%+v: %v", x, err)
				}
			}
		})
	}
}

// These take several laps, or more peers than a rank deals with at once.
func TestLongVectorsAndManyRanks(t *testing.T) {
	for _, kind := range trialKinds {
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, uint64(kind)))
			x := randomTrial(random, kind, 63)
			x.n = min(x.n, 200)
			if seed < 2 {
				x = trial{kind: kind, labels: [][]int{{0, 1, 0, 1}, {0, 1, 1}}[seed], n: 200_000, commutes: true}
				if kind >= Gather || kind == ReduceScatter {
					x.n /= 4
				}
			}
			if _, err := x.run(random); err != nil {
				t.Errorf("%+v: %v", x, err)
			}
		}
	}
}

// groupings returns how each rank's results were grouped.
func (x trial) groupings(t *testing.T, random *rand.Rand) (all []uint64) {
	t.Helper()
	m, err := x.run(random)
	if err != nil {
		t.Fatalf("%+v: %v", x, err)
	}
	for rank, p := range m.ranks {
		if x.kind != Reduce || rank == x.root {
			for _, e := range elements(p.memory(p.call.Out)) {
				all = append(all, e.grouping)
			}
		}
	}
	return slices.Compact(all)
}

func TestOnlyTheNodesChangeHowOperandsAreGrouped(t *testing.T) {
	for seed := range uint64(120) {
		random := rand.New(rand.NewPCG(seed, 0))
		x := randomTrial(random, []Kind{Reduce, Allreduce, ReduceScatter}[seed%3], 1+random.IntN(17))
		x.n = 1 + x.n/4
		if first, second := x.groupings(t, random), x.groupings(t, random); len(first) != 1 || !slices.Equal(first, second) {
			t.Fatalf("%+v: the groupings are %x, and then %x", x, first, second)
		}
		x.choice.Reproducible = true
		first := x.groupings(t, random)
		x.labels, x.choice.Forced = randomLabels(random, len(x.labels)), ""
		if second := x.groupings(t, random); !slices.Equal(first, second) {
			t.Fatalf("%+v: although reproducible, the groupings are %x, and on other nodes %x", x, first, second)
		}
	}
}

func TestNoByteCrossesBetweenNodesMoreOftenThanItMust(t *testing.T) {
	for _, labels := range [][]int{{0, 0, 0, 0, 1, 1, 1, 1}, {0, 1, 0, 1, 0, 1, 0, 1}, {0, 1, 1, 0, 1, 1, 1, 1}, {0, 1, 2, 0, 1, 2, 0}} {
		others := slices.Max(labels)
		const n = 20_000
		for kind, least := range map[Kind]int{
			Bcast: others * n, Reduce: others * n, Allreduce: 2 * others * n,
			Allgather: others * n * len(labels), ReduceScatter: others * n * len(labels),
		} {
			x := trial{kind: kind, labels: labels, n: n, root: 3, commutes: true}
			if m, err := x.run(rand.New(rand.NewPCG(1, 1))); err != nil || m.between != least*unit {
				t.Errorf("%+v: %d bytes crossed, want %d; error %v", x, m.between, least*unit, err)
			}
		}
	}
}

func TestForcedAlgorithmsAreReadAsPeopleTypeThem(t *testing.T) {
	f, err := ParseForced(" AllReduce = Halving,, flat ")
	if err != nil || f.Of(Allreduce) != halving || f.Of(Dup) != flat || f.Of(Scan) != "" {
		t.Errorf("got %q, %v", f, err)
	}
	if again, err := ParseForced(f.String()); again != f || err != nil {
		t.Errorf("%q was read back as %q, %v", f.String(), again, err)
	}
	for text, want := range map[string]string{"ring": "allreduce=halving", "allredux=ring": "reducescatter", "bcast=bruck": "tree, ring, flat"} {
		if _, err := ParseForced(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gave the error %v, which should have %q", text, err, want)
		}
	}
}
