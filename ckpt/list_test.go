package ckpt_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A grain is the particle of an earlier program, and a chargedGrain that of a later one.
type grain struct {
	ID   int32
	X    float64
	Note int8
}

type chargedGrain struct {
	Charge float32
	ID     int32
	Place  float64
}

func grainChanges() []ckpt.Change {
	return []ckpt.Change{ckpt.OptionalField[chargedGrain]("Charge"), ckpt.DroppedField[chargedGrain]("Note"), ckpt.RenamedField[chargedGrain]("X", "Place")}
}

// grainsOf returns a rank's part of the list whose parts have the given lengths.
func grainsOf(rank int, lengths []int) (part []grain) {
	first := sum(lengths[:rank])
	for id := first; id < first+lengths[rank]; id++ {
		part = append(part, grain{int32(id), float64(id) / 2, 1})
	}
	return part
}

// chargedGrains returns what the grains of a whole list have become, of those that keep chooses.
func chargedGrains(length int, keep func(id int) bool) (part []chargedGrain) {
	for id := range length {
		if keep(id) {
			part = append(part, chargedGrain{ID: int32(id), Place: float64(id) / 2})
		}
	}
	return part
}

func sum(numbers []int) (total int) {
	for _, n := range numbers {
		total += n
	}
	return total
}

func sameList[E comparable](what string, want, got []E) {
	if !slices.Equal(want, got) {
		panic(fmt.Sprintf("%s: want %d elements, %.300s; got %d, %.300s", what, len(want), fmt.Sprint(want), len(got), fmt.Sprint(got)))
	}
}

func TestAListIsDealtOutToAnyNumberOfRanks(t *testing.T) {
	for name, c := range map[string]struct{ saved, even []int }{
		"fewer ranks":              {[]int{5, 0, 7, 1}, []int{5, 4, 4}},
		"more ranks":               {[]int{1, 9}, []int{4, 3, 3}},
		"more ranks than elements": {[]int{2}, []int{1, 1, 0, 0}},
		"no elements":              {[]int{0, 0}, []int{0, 0, 0}},
		"the same ranks":           {[]int{0, 6, 2}, []int{0, 6, 2}},
		"more than is read ahead":  {[]int{100_001}, []int{50_001, 50_000}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := fresh(t)
			runJob(t, cfg, len(c.saved), func(r *rank) {
				part := grainsOf(r.me, c.saved)
				must(ckpt.ProtectList(r.Manager, "even", &part, nil), r.Protect("once a slice", &part), ckpt.ProtectList(r.Manager, "owned", &part, nil))
				must(r.ProtectShared("stride", new(7)), r.Save(r.ctx))
			})
			var asked atomic.Int64
			ranks, total := len(c.even), sum(c.saved)
			runJob(t, cfg, ranks, func(r *rank) {
				var even []grain
				changed, owned, stride := slices.Repeat([]chargedGrain{{Charge: 5}}, 20), []chargedGrain{{Charge: 5}}, 0
				must(ckpt.ProtectList(r.Manager, "owned", &owned, func(g chargedGrain) int {
					asked.Add(1)
					return int(g.ID) * stride % ranks
				}))
				must(ckpt.ProtectList(r.Manager, "even", &even, nil), ckpt.ProtectList(r.Manager, "once a slice", &changed, nil))
				must(r.ProtectShared("stride", &stride), r.Declare(grainChanges()...))
				r.restore()
				first := sum(c.even[:r.me])
				want := chargedGrains(total, func(id int) bool { return id >= first && id < first+c.even[r.me] })
				sameList("the even part", grainsOf(r.me, c.even), even)
				sameList("the changed one", want, changed)
				if ranks != len(c.saved) {
					want = chargedGrains(total, func(id int) bool { return id*7%ranks == r.me })
				}
				sameList("the owned one", want, owned)
				r.save()
			})
			equal("the elements whose owner was asked for", total*btoi(ranks != len(c.saved)), int(asked.Load()))
		})
	}
}

// Each run saves twice, so the next one reads an increment of what was dealt out and changed.
func TestListsGoOnThroughCompressedIncrementsInTheBackground(t *testing.T) {
	cfg := fresh(t)
	cfg.Async, cfg.Incremental, cfg.Compress = true, true, true
	const length = 50_000
	runJob(t, cfg, 2, func(r *rank) {
		must(ckpt.ProtectList(r.Manager, "l", new(grainsOf(r.me, []int{length - 1, 1})), nil), r.Save(r.ctx), r.Save(r.ctx))
	})
	for _, ranks := range []int{3, 3, 1} {
		runJob(t, cfg, ranks, func(r *rank) {
			var part []chargedGrain
			owner := func(id int) int { return id * ranks / length }
			must(ckpt.ProtectList(r.Manager, "l", &part, func(g chargedGrain) int { return owner(int(g.ID)) }), r.Declare(grainChanges()...))
			r.restore()
			sameList("the part", chargedGrains(length, func(id int) bool { return owner(id) == r.me }), part)
			part[0].Charge = 1
			r.save()
			part[0].Charge = 0
			r.save()
		})
	}
}

func TestListsThatCannotBeDealtOutFailOnEveryRank(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 2, func(r *rank) {
		fails(ckpt.ProtectList(r.Manager, "l", new([]struct{ Name string }), nil), mpi.ErrInvalid, "holds a pointer in field Name")
		fails(ckpt.ProtectList(r.Manager, "l", new([]struct{}), nil), mpi.ErrInvalid, "must hold something")
		fails(ckpt.ProtectList[[]int](r.Manager, "l", nil, nil), mpi.ErrInvalid, "not nil")
		must(ckpt.ProtectList(r.Manager, "l", new(grainsOf(r.me, []int{4, 5})), nil), r.Save(r.ctx))
	})
	runJob(t, cfg, 3, func(r *rank) {
		try := func(list []grain, owner func(grain) int, cause error, texts ...string) {
			must(ckpt.ProtectList(r.Manager, "l", &list, owner))
			r.cannotRestore(cause, texts...)
			must(r.Unprotect("l"))
		}
		first := func(grain) int { return 0 }
		try(nil, func(g grain) int { return 3 * btoi(g.ID == 8) }, mpi.ErrInvalid, `"l"`, "element 8", "to rank 3")
		try(nil, func(grain) int { return -1 }, mpi.ErrInvalid, "to rank -1")
		try(nil, []func(grain) int{first, nil, first}[r.me], mpi.ErrInvalid, "on all of them or on none")
		try(get(mpi.Alloc[grain](r.world, 2)), nil, ckpt.ErrMismatch, "room for 2 of the 3")
		try(get(mpi.Alloc[grain](r.world, 8)), first, mpi.ErrInvalid, "room for 8 of the 9")
		must(r.Protect("l", new([]grain)))
		r.cannotRestore(ckpt.ErrMismatch, "was saved as a list")
	})
}

type tally struct {
	Source *rand.PCG
	Hits   int
}

// shareTallies gives each old tally to one new rank, and seeds a generator from an old one.
func shareTallies(me, size int) func(int, func(int) (tally, error)) (tally, error) {
	return func(ranks int, saved func(int) (tally, error)) (tally, error) {
		first, err := saved(me % ranks)
		if err != nil {
			return first, err
		}
		result := tally{Source: rand.NewPCG(first.Source.Uint64(), uint64(me))}
		for rank := me; rank < ranks; rank += size {
			result.Hits += get(saved(rank)).Hits
		}
		return result, nil
	}
}

func tallyOf(rank int) *tally { return &tally{rand.NewPCG(uint64(rank), 9), 1 << rank} }

func TestEachRankMakesItsStateFromAnyOldOnes(t *testing.T) {
	cfg := fresh(t)
	runJob(t, cfg, 3, func(r *rank) { must(r.Protect("tally", tallyOf(r.me)), r.Save(r.ctx)) })
	for size, hits := range map[int][]int{2: {5, 2}, 3: {1, 2, 4}, 4: {1, 2, 4, 0}} {
		runJob(t, cfg, size, func(r *rank) {
			state := tally{Source: rand.NewPCG(0, 0), Hits: 100}
			generator := rand.New(state.Source)
			must(ckpt.ProtectPerRank(r.Manager, "tally", &state, shareTallies(r.me, size)))
			r.restore()
			want := tallyOf(r.me % 3).Source
			if size != 3 {
				want = rand.NewPCG(want.Uint64(), uint64(r.me))
			}
			equal("the hits", hits[r.me], state.Hits)
			equal("the number from the generator that was made before", want.Uint64(), generator.Uint64())
		})
	}
}

func TestWhatGoesWrongWithTheStatesOfRanks(t *testing.T) {
	cfg := fresh(t)
	type reader = func(int) (int, error)
	runJob(t, cfg, 3, func(r *rank) {
		fails(ckpt.ProtectPerRank(r.Manager, "n", new(1), nil), mpi.ErrInvalid, "needs a function")
		fails(ckpt.ProtectPerRank(r.Manager, "n", &r.world, nil), mpi.ErrInvalid, "a communicator cannot")
		if r.me != 1 {
			must(r.Protect("n", new(10+r.me)))
		}
		r.save()
	})
	runJob(t, cfg, 2, func(r *rank) {
		n, errOwn := 7, errors.New("own")
		must(r.Protect("n", &n))
		r.cannotRestore(ckpt.ErrMismatch, "ckpt.ProtectPerRank")
		var adopt func(saved reader) (int, error)
		must(r.Unprotect("n"), ckpt.ProtectPerRank(r.Manager, "n", &n, func(_ int, saved reader) (int, error) { return adopt(saved) }))
		r.cannotRestore(ckpt.ErrMismatch, "only 2 of the 3 ranks", `ckpt.Optional("n")`)
		must(r.Declare(ckpt.Optional("n")))
		adopt = func(saved reader) (int, error) { return saved(3) }
		r.cannotRestore(mpi.ErrInvalid, "rank 3 was asked for")
		adopt = func(reader) (int, error) { return 7, []error{nil, errOwn}[r.me] }
		r.cannotRestore(errOwn, "on rank 1")
		var kept reader
		adopt = func(saved reader) (int, error) {
			kept = saved
			return get(saved(1)) + get(saved(2)), nil
		}
		r.restore()
		equal("the program's value for the rank without one, and a saved one", 7+12, n)
		_, err := kept(0)
		fails(err, mpi.ErrInvalid, "only until")
	})
}

func TestListsAndStatesStayWithTheirRanksWhenOnlyBlocksMove(t *testing.T) {
	cfg := fresh(t)
	protect := func(r *rank, grid []int, part *[]grain, state *tally) {
		b := blockOf(r.me, []int{4, 4}, grid, 0)
		must(r.ProtectBlock("cells", new(make([]int, 8)), b), ckpt.ProtectList(r.Manager, "grains", part, nil))
		must(ckpt.ProtectPerRank(r.Manager, "tally", state, shareTallies(r.me, 1)))
	}
	runJob(t, cfg, 2, func(r *rank) {
		protect(r, []int{2, 1}, new(grainsOf(r.me, []int{1, 5})), tallyOf(r.me))
		r.save()
	})
	runJob(t, cfg, 2, func(r *rank) {
		part, state := new([]grain), new(tally)
		protect(r, []int{1, 2}, part, state)
		r.restore()
		sameList("the part", grainsOf(r.me, []int{1, 5}), *part)
		equal("the hits", 1<<r.me, state.Hits)
	})
}

// A replacement restores alone. What it sends afterwards is compared with what its first incarnation sent.
func TestAReplacementComesToTheSameListsAndStates(t *testing.T) {
	const ranks = 3
	earlier := func(r *mortal) {
		lengths := []int{40, 0, 25, 3}[:r.World.Size()]
		m := r.open()
		must(m.Protect("even", new(grainsOf(r.me, lengths))), m.Protect("owned", new(grainsOf(r.me, lengths))), m.Protect("tally", tallyOf(r.me)))
		must(m.Save(r.ctx), m.Close(r.ctx))
	}
	for name, during := range map[string]bool{"after Restore": false, "during Restore": true} {
		t.Run(name, func(t *testing.T) {
			ordeal{Config: sim.Config{Ranks: ranks}, earlier: earlier}.run(t, func(r *mortal) {
				if !r.first() {
					r.unlock()
				}
				var even, owned []chargedGrain
				state := tally{Source: rand.NewPCG(0, 0)}
				m := r.open()
				must(ckpt.ProtectList(m, "even", &even, nil), ckpt.ProtectList(m, "owned", &owned, func(g chargedGrain) int { return int(g.ID) % ranks }))
				must(ckpt.ProtectPerRank(m, "tally", &state, shareTallies(r.me, ranks)))
				must(m.Declare(append(grainChanges(), ckpt.Convert("owned", func(g grain) (chargedGrain, error) { return chargedGrain{-1, g.ID, g.X}, nil }))...))
				if during && r.me == 1 && r.first() {
					r.Kill(1+r.luck.IntN(16<<r.luck.IntN(5)), sim.WithProof)
				}
				equal("restored", true, get(m.Restore(r.ctx)))
				r.Kill(1<<30, sim.WithProof)
				get(mpi.AllgatherValues(r.ctx, r.World, fmt.Sprint(even, owned, state.Hits, state.Source.Uint64())))
				totals := []int{len(even), len(owned), state.Hits}
				must(mpi.Allreduce(r.ctx, r.World, totals, totals, mpi.Sum))
				equal("the totals", [][]int{{40, 40, 3}, {65, 65, 7}, {68, 68, 15}}[r.seed%3], totals)
				if !during {
					r.dies(1)
				}
				must(m.Close(r.ctx))
			})
		})
	}
}

// It is not parallel, since it counts what the process allocates.
func TestTheWorkOfARestoreGrowsAsItsNamesDo(t *testing.T) {
	allocations := func(names int) uint64 {
		cfg := ckpt.Config{Dir: t.TempDir()}
		protect := func(r *rank) {
			for i := range names {
				must(ckpt.ProtectList(r.Manager, strconv.Itoa(i), &[]int{i}, nil))
			}
		}
		runJob(t, cfg, 2, func(r *rank) { protect(r); r.save() })
		var before, after runtime.MemStats
		runJob(t, cfg, 1, func(r *rank) {
			protect(r)
			runtime.ReadMemStats(&before)
			r.restore()
			runtime.ReadMemStats(&after)
		})
		return after.Mallocs - before.Mallocs
	}
	if few, many := allocations(30), allocations(300); many > 15*few {
		t.Errorf("ten times the names took %d allocations, up from %d", many, few)
	}
}
