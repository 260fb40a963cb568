package sim

import (
	"bytes"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/mpi"
)

func farRail(name string, delivery btl.Delivery, priority, payload int) fabric.Rail {
	return fabric.Rail{Capacity: 256, Info: btl.Info{
		Rail: name, Priority: priority, Latency: 2 * time.Millisecond, Bandwidth: 1e9, Delivery: delivery, Polled: true,
		MaxPayload: payload, EagerLimit: 128, PipelineLimit: 128, ChunkSize: 128,
	}}
}

// twoRanks runs a sender and a receiver.
func twoRanks(seed uint64, shape fabric.Shape, send, receive Program) error {
	_, err := Run(Config{Seed: seed, Ranks: 2, Nodes: 2, Shape: shape}, func(ctx context.Context, r *Rank) error {
		if r.number == 0 {
			return send(ctx, r)
		}
		return receive(ctx, r)
	})
	return err
}

// postedInTime sends enough messages that find their receives posted for the next to be speculative.
func postedInTime(ctx context.Context, r *Rank) (err error) {
	const tag = 1000
	for range 3 {
		if r.number == 0 {
			err = errors.Join(err, r.World.Barrier(ctx), mpi.Ssend(ctx, r.World, noise[:200], 1, tag))
		} else {
			request := mpi.Irecv(r.World, make([]byte, 200), 0, tag)
			err = errors.Join(err, r.World.Barrier(ctx), mpi.WaitAll(ctx, request))
		}
	}
	return err
}

func TestChunksThatAFarLinkHasLengthenedFitTheStandby(t *testing.T) {
	Seeds(t, 100, func(seed uint64) error {
		shape := fabric.Shape{Incidents: 3, IncidentRate: 0.01, Outage: outageBudget, Rails: []fabric.Rail{
			farRail("a", btl.Sound, btl.PriorityNode, 4096), farRail("b", btl.Sound, btl.PriorityNetwork, 200),
		}}
		data := noise[:64<<10]
		return twoRanks(seed, shape, func(ctx context.Context, r *Rank) error {
			return errors.Join(postedInTime(ctx, r), mpi.Send(ctx, r.World, data, 1, 0))
		}, func(ctx context.Context, r *Rank) error {
			buf := make([]byte, len(data))
			err := postedInTime(ctx, r)
			if err == nil {
				_, err = mpi.Recv(ctx, r.World, buf, 0, 0)
			}
			if err == nil && !bytes.Equal(buf, data) {
				return wrong("the message arrived damaged")
			}
			return err
		})
	})
}

// backlogged has a receiver match early messages all at once, while the sender speculates on later ones.
func backlogged(seed uint64, shape fabric.Shape, early, later, earlySize, size int) error {
	return twoRanks(seed, shape, func(ctx context.Context, r *Rank) error {
		var requests []mpi.Request
		for range early {
			requests = append(requests, mpi.Isend(r.World, noise[:earlySize], 1, 0))
		}
		if err := errors.Join(postedInTime(ctx, r), r.World.Barrier(ctx)); err != nil {
			return err
		}
		r.Sleep(r.world.loop.Between(time.Microsecond, 10*time.Millisecond))
		for range later {
			requests = append(requests, mpi.Isend(r.World, noise[:size], 1, 0))
		}
		return mpi.WaitAll(ctx, requests...)
	}, func(ctx context.Context, r *Rank) error {
		if err := errors.Join(postedInTime(ctx, r), r.World.Barrier(ctx)); err != nil {
			return err
		}
		var requests []mpi.Request
		for range early + later {
			requests = append(requests, mpi.Irecv(r.World, make([]byte, max(size, earlySize)), 0, 0))
		}
		return mpi.WaitAll(ctx, requests...)
	})
}

func TestASpeculativeSendThatWaitsForItsTurnHoldsUpNoOther(t *testing.T) {
	Seeds(t, 100, func(seed uint64) error {
		shape := fabric.Shape{Rails: []fabric.Rail{farRail("a", btl.BestEffort, btl.PriorityNetwork, 128)}}
		return backlogged(seed, shape, 100, 1, 200, 64<<10)
	})
}

func TestASpeculativeSendThatWaitsForItsTurnIsNoStall(t *testing.T) {
	Seeds(t, 20, func(seed uint64) error {
		rail := farRail("a", btl.Sound, btl.PriorityNetwork, 4096)
		rail.Info.Bandwidth, rail.Info.ChunkSize, rail.Capacity = 2e5, 4096, 4
		return backlogged(seed, fabric.Shape{Rails: []fabric.Rail{rail}}, 200, 1, 16<<10, 16<<10)
	})
}
