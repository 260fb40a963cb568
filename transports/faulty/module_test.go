package faulty_test

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
	"github.com/railyard-mpi/railyard/internal/testing/sim/fabric"
	"github.com/railyard-mpi/railyard/transports/faulty"
)

// An end is a module and a stack that sleeps whenever the contract allows, so
// that a missed Wake is a lost frame.
type end struct {
	btl.Sink
	module        btl.Module
	bell          sched.Bell
	got           [][]byte
	loans, errors int
}

func (e *end) Frame(_ int, header, payload []byte) {
	e.got = append(e.got, slices.Concat(header, payload))
}
func (e *end) Done(token btl.Token, _ error) { e.loans -= int(token) }
func (e *end) Room(int)                      { e.Wake() }
func (e *end) Fail(int, error)               { e.Wake() }
func (e *end) Wake()                         { e.bell.Ring() }

// step makes progress, and reports false after a long quiet.
func (e *end) step() bool {
	if e.module.Info().Polled && (e.module.Poll() || e.module.Arm()) {
		return true
	}
	return e.bell.Wait(context.Background(), time.Minute)
}

func frame(i int) []byte { return bytes.Repeat([]byte{byte(i)}, 16) }

func (e *end) send(i int) {
	data := frame(i)
	for {
		result, err := e.module.Send(1, &btl.Frame{Header: data[:4], Payload: data[4:], Token: btl.Token(i + 1)})
		switch {
		case err != nil:
			e.errors++
		case result == btl.Full:
			e.step()
			continue
		case result == btl.Borrowed:
			e.loans += i + 1
		case bytes.Equal(data, frame(i)):
			clear(data) // it is ours again, so a module that kept it sends zeros
		default:
			panic("the caller's buffer was changed")
		}
		return
	}
}

// stream sends count numbered frames over a perfect rail wrapped with plan, and
// returns what arrived and how many sends failed.
func stream(t *testing.T, plan faulty.Plan, polled bool, count int) (got [][]byte, failed int) {
	t.Helper()
	loop := coro.NewLoop(1)
	defer loop.Release()
	processes := []*coro.Process{loop.NewProcess("sender"), loop.NewProcess("receiver")}
	net := fabric.New(loop, fabric.Shape{Rails: []fabric.Rail{{Capacity: 4, Borrow: 0.5, Memory: true, Info: btl.Info{
		Latency: time.Microsecond, Bandwidth: 1e9, MaxPayload: 128, Polled: polled,
		Delivery: btl.Durable, Intact: true, SharesMemory: true,
	}}}}, processes)
	var ends [2]end
	for rank, p := range processes {
		modules, err := faulty.WrapOn(p, net.Transport(), plan).Open(t.Context(), &btl.Config{Rank: rank, Size: 2})
		if err != nil {
			t.Fatal(err)
		}
		e := &ends[rank]
		e.module, e.bell = modules[0], p.NewBell()
		if i := e.module.Info(); i.Delivery != btl.BestEffort || i.Intact || i.SharesMemory || e.module.Memory() != nil {
			t.Errorf("a promise was kept: %+v", i)
		}
		e.module.Start(e)
		e.module.AddPeers([]btl.Peer{{Rank: 1 - rank}})
		p.Go(func() {
			for i := range count * (1 - rank) {
				e.send(i)
			}
			for busy := true; busy; {
				busy = e.step()
			}
			if err := errors.Join(e.module.Close(), e.module.Close()); err != nil { // the second does nothing
				t.Error(err)
			}
		})
	}
	if err := loop.Run(time.Hour, 1e6); err != nil {
		t.Fatal(err)
	}
	if ends[0].loans != 0 {
		t.Errorf("the tokens lent and handed back differ by %d", ends[0].loans)
	}
	return ends[1].got, ends[0].errors
}

func TestEachFaultDoesWhatItSaysAndNoMore(t *testing.T) {
	const count = 200
	type effects struct{ lost, repeated, reordered, damaged, failed bool }
	for _, c := range []struct {
		plan faulty.Plan
		want effects
	}{
		{faulty.Plan{}, effects{}},
		{faulty.Plan{Drop: 0.1}, effects{lost: true}},
		{faulty.Plan{Silence: 0.05}, effects{lost: true}},
		{faulty.Plan{Error: 0.1}, effects{lost: true, failed: true}},
		{faulty.Plan{Reorder: 0.2}, effects{reordered: true}},
		{faulty.Plan{Delay: 0.5}, effects{reordered: true}},
		{faulty.Plan{Dup: 0.1}, effects{repeated: true, reordered: true}}, // a copy may meet a full path
		{faulty.Plan{Corrupt: 1}, effects{lost: true, damaged: true}},
	} {
		for _, polled := range []bool{true, false} {
			frames, failed := stream(t, c.plan, polled, count)
			got, seen, last := effects{failed: failed > 0}, make(map[byte]bool), byte(0)
			for _, f := range frames {
				if !bytes.Equal(f, frame(int(f[0]))) {
					got.damaged = true
					continue
				}
				got.repeated = got.repeated || seen[f[0]]
				got.reordered = got.reordered || f[0] < last
				seen[f[0]], last = true, f[0]
			}
			got.lost = len(seen) < count
			if got != c.want {
				t.Errorf("%v, polled %v: got %+v, want %+v", c.plan, polled, got, c.want)
			}
		}
	}
}

func TestAHeldFrameLeavesThoughNothingFollows(t *testing.T) {
	for _, plan := range []faulty.Plan{{Reorder: 1}, {Delay: 1}} {
		for _, polled := range []bool{true, false} {
			if got, _ := stream(t, plan, polled, 1); len(got) != 1 {
				t.Errorf("%v, polled %v: %d frames arrived", plan, polled, len(got))
			}
		}
	}
}

func TestWhatIsHeldIsBounded(t *testing.T) {
	if got, _ := stream(t, faulty.Plan{Delay: 1, Lag: time.Hour}, true, 1000); len(got) < 700 {
		t.Errorf("only %d of 1000 frames got past", len(got))
	}
}

func TestTheSeedPicksTheFaults(t *testing.T) {
	with := func(seed uint64) []byte {
		got, _ := stream(t, faulty.Plan{Drop: 0.3, Seed: seed}, true, 100)
		return slices.Concat(got...)
	}
	if first := with(1); !bytes.Equal(first, with(1)) || bytes.Equal(first, with(2)) {
		t.Error("the same seed must lose the same frames, and another seed others")
	}
}

func TestOpenRefusesAPlanOutOfRange(t *testing.T) {
	inner := btl.Transport{Open: func(context.Context, *btl.Config) ([]btl.Module, error) {
		t.Error("the inner transport was opened")
		return nil, nil
	}}
	if _, err := faulty.Wrap(inner, faulty.Plan{Lag: -1}).Open(t.Context(), &btl.Config{}); err == nil {
		t.Error("no error")
	}
}
