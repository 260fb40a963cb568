// Command pmlonly passes a message round a ring of processes with package pml
// alone, as the author of another MPI would: no package mpi, no launcher, and a
// bootstrap of its own.
//
// Usage:
//
//	pmlonly [RANKS]
package main

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml"
	"github.com/railyard-mpi/railyard/transports/self"
	"github.com/railyard-mpi/railyard/transports/shm"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

const maxRanks = 64

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "pmlonly:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	size := 3
	if len(args) > 0 {
		if args[0] == childArgument {
			return join(ctx)
		}
		var err error
		if size, err = strconv.Atoi(args[0]); err != nil || size < 1 || size > maxRanks || len(args) > 1 {
			return fmt.Errorf("give the number of ranks, from 1 to %d", maxRanks)
		}
	}
	return launch(ctx, size)
}

// rank is the life of one rank. exchange trades its card for everyone's.
func rank(ctx context.Context, job job, exchange func(card []byte) ([][]byte, error)) (err error) {
	engine, err := pml.New(ctx, pml.Config{Rails: bml.Config{
		Rank: job.Rank, Size: job.Size, Node: "here", Secret: job.Secret,
		Transports: []bml.Use{{Transport: self.Transport()}, {Transport: shm.Transport()}, {Transport: tcp.Transport()}},
		Interfaces: []btl.Interface{{Name: "lo", Addrs: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8")}}},
	}})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, engine.Close(ctx)) }()
	cards, err := exchange(engine.Card())
	if err != nil {
		return err
	}
	if err := engine.AddPeers(cards...); err != nil {
		return err
	}
	return ring(ctx, engine.World())
}

// ring has each rank add its number to a message and pass it on.
func ring(ctx context.Context, world *pml.Comm) error {
	const tag = 0
	var bytes pml.Layout
	me, size := world.Rank(), world.Size()
	next, previous := (me+1)%size, (me+size-1)%size

	buf := make([]byte, 8*maxRanks)
	arrival := world.Irecv(buf, bytes, previous, tag)
	if me == 0 {
		if err := world.Send(ctx, []byte("0"), bytes, next, tag, pml.Standard); err != nil {
			return err
		}
	}
	status, err := arrival.Wait(ctx)
	if err != nil {
		return err
	}
	message := fmt.Appendf(buf[:status.Count], " > %d", me)
	if me == 0 {
		_, err := fmt.Printf("%s\n", message)
		return err
	}
	return world.Send(ctx, message, bytes, next, tag, pml.Standard)
}
