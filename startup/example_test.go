package startup_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"strings"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/startup"
)

// A program with its own way of exchanging cards takes only the configuration from this package.
func ExampleConfig() {
	ctx := context.Background()
	alone := func(card []byte) ([][]byte, error) { return [][]byte{card}, nil }
	engine, err := open(ctx, bootstrap.Job{Rank: 0, Size: 1, Secret: []byte("secret"), OneMachine: true}, alone)
	if err != nil {
		log.Fatal(err)
	}
	for _, t := range engine.Transports() {
		fmt.Println(t.Name, "is confidential:", t.Rails[0].Info.Confidential)
	}
	fmt.Println(engine.Close(ctx))
	// Output:
	// self is confidential: true
	// tcp is confidential: true
	// <nil>
}

func open(ctx context.Context, job bootstrap.Job, exchange func(card []byte) ([][]byte, error)) (*pml.Engine, error) {
	cfg, err := startup.Config(job, startup.Options{Settings: map[string]string{"transports": "tcp", "tls": "on"}})
	if err != nil {
		return nil, err
	}
	engine, err := pml.New(ctx, cfg)
	if err != nil {
		return nil, err
	}
	cards, err := exchange(engine.Card())
	if err == nil {
		err = engine.AddPeers(cards...)
	}
	if err != nil {
		engine.Abort()
		return nil, err
	}
	return engine, nil
}

// An engine that a program has made is given the collectives of package mpi.
func ExampleJoin() {
	ctx := context.Background()
	rank, err := startup.Join(ctx, nil, startup.Options{})
	if err != nil {
		log.Fatal(err)
	}
	ranks, err := countRanks(ctx, rank.Engine())
	fmt.Println(ranks, errors.Join(err, rank.Close(ctx)))
	// Output: 1 <nil>
}

func countRanks(ctx context.Context, engine *pml.Engine) (int, error) {
	rt, err := mpi.FromEngine(engine)
	if err != nil {
		return 0, err
	}
	count := []int{1}
	err = mpi.Allreduce(ctx, rt.World(), count, count, mpi.Sum)
	return count[0], err
}

// A policy prefers tcp to the Go heap, which then stands by.
func Example_railPolicy() {
	err := mpi.RunLocal(context.Background(), 2, func(ctx context.Context, world *mpi.Comm) error {
		for _, path := range world.Runtime().Paths(1) {
			if world.Rank() == 0 && path.Role != bml.Unreachable {
				fmt.Println(strings.Fields(path.Rail)[0], path.Role)
			}
		}
		return world.Barrier(ctx) // a rank that has left has no paths
	}, mpi.WithTransports("local", "tcp"), mpi.WithRailPolicy(oneRailForEachPair))
	fmt.Println(err)
	// Output:
	// local standby
	// tcp active
	// <nil>
}

// oneRailForEachPair gives each pair of ranks one tcp rail, and leaves every other rail on standby.
func oneRailForEachPair(pair bml.Pair, rails []bml.RailState) []int {
	priorities := make([]int, len(rails))
	var tcp []int
	for i, rail := range rails {
		if strings.HasPrefix(rail.Name, "tcp ") {
			tcp = append(tcp, i)
		}
	}
	if len(tcp) == 0 {
		return nil
	}
	priorities[tcp[(pair.Rank+pair.Peer)%len(tcp)]] = 1
	return priorities
}
