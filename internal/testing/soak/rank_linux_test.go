package soak

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

// A rank is one process of the soak.
type rank struct {
	plan
	world *mpi.Comm
	me    int
	round int
	// dice gives the same numbers on every rank, so each must throw them alike.
	dice *rand.Rand

	manager *ckpt.Manager
	state   []uint64 // what it protects

	report
}

// activities are what a round can be, with their shares of the rounds.
var activities = []struct {
	name  string
	share int
	run   func(*rank, context.Context) error
}{
	{"exchanges", 20, (*rank).exchange},
	{"floods", 2, (*rank).flood},
	{"withdrawals", 2, (*rank).withdraw},
	{"collectives", 10, (*rank).collectives},
	{"windows", 5, (*rank).window},
	{"saves", 2, (*rank).save},
	{"restores", 1, (*rank).restore},
}

func runRank(ctx context.Context, world *mpi.Comm, p plan) error {
	r := &rank{plan: p, world: world, me: world.Rank(), dice: rand.New(rand.NewPCG(p.Seed, 0))}
	r.report = report{make(map[string]uint64), make(map[string][]int)}
	faults, calm := context.WithCancel(ctx)
	defer calm()
	broken := make(chan uint64, 1)
	go func() { broken <- breakConnections(faults) }()

	if err := r.open(ctx); err != nil {
		return err
	}
	if err := r.rounds(ctx); err != nil {
		return err
	}
	calm()
	r.Counts["connections broken"] = <-broken
	r.count()
	text, err := json.Marshal(r.report)
	return errors.Join(err, r.manager.Close(ctx), os.WriteFile(p.reportFile(r.me), text, 0o600))
}

// warmRounds come before the soak's time starts. They fill the table in which a
// rank remembers the last 1,024 communicators that it has freed.
const warmRounds = 2500

// rounds goes on until the last sample has been taken, which rank 0's clock decides.
func (r *rank) rounds(ctx context.Context) error {
	var deck []int
	for i, a := range activities {
		r.Counts[a.name] = 0
		for range a.share {
			deck = append(deck, i)
		}
	}
	start := time.Now()
	for taken := 0; taken < samples; r.round++ {
		if r.round == warmRounds {
			start = time.Now()
		}
		a := activities[deck[r.dice.IntN(len(deck))]]
		due := []bool{r.round >= warmRounds && time.Since(start) > r.Time/samples*time.Duration(taken+1)}
		err := r.watched(ctx, func(ctx context.Context) error {
			if err := a.run(r, ctx); err != nil {
				return err
			}
			if err := mpi.Bcast(ctx, r.world, due, 0); err != nil || !due[0] {
				return err
			}
			taken++
			return r.sample(ctx)
		})
		if err != nil {
			return fmt.Errorf("round %d, one of the %s: %w", r.round, a.name, err)
		}
		r.Counts[a.name]++
	}
	return nil
}

// watched ends a round that hangs, and first shows what it waits for.
func (r *rank) watched(ctx context.Context, round func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, roundLimit)
	defer cancel()
	defer time.AfterFunc(roundLimit/2, func() { fmt.Println("a round is slow:", r.world.Runtime().Dump()) }).Stop()
	return round(ctx)
}

// sample measures while no rank is in a round, and always with a new manager: one
// that has saved holds buffers.
func (r *rank) sample(ctx context.Context) error {
	if err := r.restore(ctx); err != nil {
		return err
	}
	settle()
	for _, res := range resources {
		n, err := res.measure()
		if err != nil {
			return err
		}
		r.Usage[res.name] = append(r.Usage[res.name], n)
	}
	return r.world.Barrier(ctx)
}

// count adds the evidence that each protocol was used, and that each fault struck.
func (r *rank) count() {
	s := r.world.Runtime().Stats()
	r.Counts["messages"], r.Counts["messages by remote memory"] = s.MessagesSent, s.RemoteReads
	r.Counts["accesses by remote memory"], r.Counts["accesses by frames"] = s.AccessesDirect, s.AccessesFramed
	r.Counts["frames resent"], r.Counts["chunks resent"] = s.FramesResent, s.ChunksResent
	r.Counts["frames corrupt"], r.Counts["frames duplicate"] = s.FramesCorrupt, s.FramesDuplicate
	for peer := range ranks {
		for _, p := range r.world.Runtime().Paths(peer) {
			if p.Rail != "self" {
				r.Counts["bytes on "+p.Rail] += p.BytesSent
			}
		}
	}
}
