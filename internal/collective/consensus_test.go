package collective

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml"
)

// A model runs the consensus over a wire that does its worst: it chooses who
// moves, kills ranks between any two messages, loses the last ones that they
// sent, and tells each survivor at a different time.
type model struct {
	random *rand.Rand
	ranks  []*modelRank
}

type modelRank struct {
	model *model
	rank  int
	yield func(waiting bool) bool
	inbox [][][]byte // by source
	told  []error    // how each peer is known to have gone
	cut   []int      // the peers beyond a partition

	fate     error // nil, ErrPeerFailed or ErrPeerClosed
	returned bool
	verdict  verdict
	err      error
}

func (r *modelRank) send(_ context.Context, b ballot, dest int) error {
	if !r.yield(false) {
		return pml.ErrClosed
	}
	if to := r.model.ranks[dest]; !slices.Contains(r.cut, dest) {
		to.inbox[r.rank] = append(to.inbox[r.rank], b.encode())
	}
	return r.told[dest]
}

func (r *modelRank) recv(_ context.Context, source int) (ballot, error) {
	for waiting := false; r.yield(waiting); waiting = true {
		if queue := r.inbox[source]; len(queue) > 0 {
			r.inbox[source] = queue[1:]
			return decodeBallot(queue[0], len(r.inbox))
		}
		if r.told[source] != nil {
			return ballot{}, r.told[source]
		}
		if fate := r.model.ranks[source].fate; slices.Contains(r.cut, source) {
			r.told[source] = pml.ErrPeerFailed
		} else if fate != nil {
			r.told[source] = fate
		} else {
			continue
		}
		return ballot{}, r.told[source]
	}
	return ballot{}, pml.ErrClosed
}

func (r *modelRank) suspected() []int {
	return slices.DeleteFunc(slices.Clone(r.cut), func(peer int) bool { return r.told[peer] == nil })
}

// loseTail drops some of the last messages between two ranks.
func (m *model) loseTail(from, to int) {
	queue := m.ranks[to].inbox[from]
	m.ranks[to].inbox[from] = queue[:m.random.IntN(len(queue)+1)]
}

// kill strikes the lowest living rank, who coordinates, more often than others.
func (m *model) kill() {
	victim := m.random.IntN(len(m.ranks))
	if m.random.IntN(2) == 0 {
		victim = max(0, slices.IndexFunc(m.ranks, func(r *modelRank) bool { return r.fate == nil }))
	}
	if m.ranks[victim].fate == nil {
		m.ranks[victim].fate = pml.ErrPeerFailed
		for to := range m.ranks {
			m.loseTail(victim, to)
		}
	}
}

func (m *model) partition() {
	side := m.random.Uint64()
	for a, r := range m.ranks {
		for b := range m.ranks {
			if side>>a&1 != side>>b&1 {
				r.cut = append(r.cut, b)
				m.loseTail(a, b)
			}
		}
	}
}

// runModel returns the ranks once none can move. strike is called before each
// move. Rank i's flags lack bit i.
func runModel(seed uint64, strike func(m *model, move int)) []*modelRank {
	m := &model{random: rand.New(rand.NewPCG(seed, 0))}
	size := 1 + m.random.IntN(7)
	moves := make([]func() (bool, bool), size)
	for rank := range size {
		r := &modelRank{model: m, rank: rank, inbox: make([][][]byte, size), told: make([]error, size)}
		m.ranks = append(m.ranks, r)
		next, stop := iter.Pull(func(yield func(bool) bool) {
			r.yield = yield
			r.verdict, r.err = decide(context.Background(), r, rank, verdict{flags: ^(uint64(1) << rank), marks: make([]mark, size)})
		})
		defer stop()
		moves[rank] = next
	}
	for move := 0; ; {
		strike(m, move)
		moved := false
		for _, rank := range m.random.Perm(size) {
			r := m.ranks[rank]
			if r.returned || r.fate != nil {
				continue
			}
			waiting, running := moves[rank]()
			r.returned = !running
			if r.returned && m.random.IntN(2) == 0 {
				r.fate = pml.ErrPeerClosed
			}
			moved = !waiting
			if moved {
				break
			}
		}
		move++
		if !moved {
			return m.ranks
		}
	}
}

// checkDecisions holds the ranks that returned, dead ones too, to one verdict.
func checkDecisions(ranks []*modelRank) error {
	var first *modelRank
	for _, r := range ranks {
		switch {
		case !r.returned && r.fate == nil:
			return fmt.Errorf("rank %d waits for ever", r.rank)
		case r.returned && r.err != nil:
			return fmt.Errorf("rank %d: %w", r.rank, r.err)
		case !r.returned || r.verdict.minority:
			continue
		case first == nil:
			first = r
		case !reflect.DeepEqual(r.verdict, first.verdict):
			return fmt.Errorf("rank %d decided %+v, and rank %d %+v", first.rank, first.verdict, r.rank, r.verdict)
		}
		for _, other := range ranks {
			counted, absent := r.verdict.flags>>other.rank&1 == 0, r.verdict.marks[other.rank] != 0
			if !counted && !absent || absent && other.fate == nil && len(other.cut) == 0 {
				return fmt.Errorf("rank %d is misrepresented in %+v", other.rank, r.verdict)
			}
		}
	}
	return nil
}

const modelSeeds = 4000

func TestAllWhoReturnDecideAlikeWhoeverDies(t *testing.T) {
	for seed := range uint64(modelSeeds) {
		ranks := runModel(seed, func(m *model, _ int) {
			if m.random.IntN(6*len(m.ranks)) == 0 {
				m.kill()
			}
		})
		if slices.ContainsFunc(ranks, func(r *modelRank) bool { return r.verdict.minority }) {
			t.Fatalf("seed %d: a minority, though nobody is suspected", seed)
		}
		if err := checkDecisions(ranks); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
}

func TestOnlyOneSideOfAPartitionHasAMajority(t *testing.T) {
	minorities := 0
	for seed := range uint64(modelSeeds) {
		ranks := runModel(seed, func(m *model, move int) {
			if move == int(seed)%(12*len(m.ranks)) {
				m.partition()
			}
		})
		if err := checkDecisions(ranks); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if slices.ContainsFunc(ranks, func(r *modelRank) bool { return r.verdict.minority }) {
			minorities++
		}
	}
	if minorities == 0 {
		t.Error("no partition left a minority")
	}
}

func FuzzDecodeBallot(f *testing.F) {
	f.Add(ballot{stepCommit, 2, verdict{7, forShrink, true, []mark{0, markFailed, allMarks}}}.encode(), 3)
	f.Add(make([]byte, ballotHeader+1), 1)
	f.Fuzz(func(t *testing.T, data []byte, ranks int) {
		b, err := decodeBallot(data, max(ranks, 1))
		if err == nil && !bytes.Equal(b.encode(), data) {
			t.Errorf("%x was read as %+v, which is written as %x", data, b, b.encode())
		}
	})
}
