package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/tcp"
)

// A piecemeal bootstrap counts the cards that it is asked for.
type piecemeal struct {
	bootstrap.Bootstrap
	cards *atomic.Int64
}

func (p piecemeal) Job() bootstrap.Job {
	job := p.Bootstrap.Job()
	job.Piecemeal = true
	return job
}

func (p piecemeal) Get(ctx context.Context, ranks []int) ([][]byte, error) {
	p.cards.Add(int64(len(ranks)))
	return p.Bootstrap.Get(ctx, ranks)
}

// meet runs a job whose ranks have options of their own, and returns each one's
// error and how many cards they asked the bootstrap for.
func meet(t *testing.T, size int, opts func(rank int) []mpi.Option, fn func(*mpi.Runtime) error) (errs []error, cards int) {
	boots, err := bootstrap.InProcess(size)
	if err != nil {
		t.Fatal(err)
	}
	errs = make([]error, size)
	var asked atomic.Int64
	var ranks sync.WaitGroup
	for rank, b := range boots {
		ranks.Go(func() {
			rt, err := mpi.Init(t.Context(), append(opts(rank), mpi.WithEnv(nil), mpi.WithBootstrap(piecemeal{b, &asked}))...)
			if err == nil {
				err = errors.Join(fn(rt), rt.Close(t.Context()))
			}
			errs[rank] = err
		})
	}
	ranks.Wait()
	return errs, int(asked.Load())
}

func TestALargeJobAsksItsLauncherForFewerThanTwoCardsARank(t *testing.T) {
	const size = 40 // two levels below the root
	opts := func(rank int) []mpi.Option {
		return []mpi.Option{mpi.WithTransports("tcp"), mpi.WithNode(fmt.Sprint("node", rank))}
	}
	errs, cards := meet(t, size, opts, func(rt *mpi.Runtime) error {
		for rank := range size {
			if node := rt.Node(rank); node != fmt.Sprint("node", rank) {
				return fmt.Errorf("rank %d is on %q", rank, node)
			}
		}
		// Most of these are strangers in the tree.
		world, got := rt.World(), []int{0}
		opposite := size - 1 - world.Rank()
		if _, err := mpi.Sendrecv(t.Context(), world, []int{world.Rank()}, opposite, 0, got, opposite, 0); err != nil || got[0] == opposite {
			return err
		}
		return fmt.Errorf("rank %d sent %d", opposite, got[0])
	})
	if err := errors.Join(errs...); err != nil || cards >= 2*size {
		t.Errorf("%d cards were fetched; %v", cards, err)
	}
}

func TestRanksThatDisagreeAboutTLSAreNamed(t *testing.T) {
	errs, _ := meet(t, 2, func(rank int) []mpi.Option { return []mpi.Option{mpi.WithTLS(rank == 1)} }, func(*mpi.Runtime) error { return nil })
	for _, err := range errs {
		if err == nil || !strings.Contains(err.Error(), "rank 1 has TLS on, and rank 0 has it off: give every rank the same RAILYARD_TLS") {
			t.Errorf("got %v", err)
		}
	}
}

func TestUnderTLSARailThatCanBeReadIsNeverUsed(t *testing.T) {
	plain := tcp.Transport()
	plain.Name, plain.Open = "plain", func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		heedless := *cfg
		heedless.TLS = false
		return tcp.Transport().Open(ctx, &heedless)
	}
	for want, opt := range map[string]mpi.Option{"does not encrypt": mpi.WithPlugin(plain), "has no TLS": mpi.WithTransports("netpoll")} {
		if _, err := mpi.Init(t.Context(), mpi.WithEnv(nil), mpi.WithTLS(true), opt); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnUnreachablePeersErrorSaysWhyEachTransportWasLeftOut(t *testing.T) {
	for choice, want := range map[string][]string{
		"^tcp": {"tcp was left out: WithTransports excludes it", "netpoll was left out: it is used only when RAILYARD_TRANSPORTS names it"},
		"self": {"shm was left out: WithTransports does not name it", "tcp was left out: WithTransports does not name it"},
	} {
		on := func(node string) []mpi.Option { return []mpi.Option{mpi.WithNode(node), mpi.WithTransports(choice)} }
		runtimes, errs := initRanks(t, on("a"), on("b"))
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
		expectCause(t, mpi.Send(t.Context(), runtimes[0].World(), []int{1}, 1, 0), mpi.ErrUnreachable, want...)
		for _, rt := range runtimes {
			expectCause(t, rt.Close(t.Context()), nil)
		}
	}
}
