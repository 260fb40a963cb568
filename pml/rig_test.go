package pml

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/plumbing"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rig is rank 0 of three, with the test playing rank 1 frame by frame. Nothing
// in it runs, and no time passes, unless the test says so.
type rig struct {
	*Engine
	tb    testing.TB
	rail  *fakeRail
	clock *stillClock
	// What rank 1 puts in its next frame.
	sequence, ack, granted uint32
	number                 uint64
}

// firstNumber makes every counter of a rig wrap at once.
const firstNumber = 1<<32 - 2

var (
	trustedRail = btl.Info{Delivery: btl.Durable, Intact: true}
	soundRail   = btl.Info{Delivery: btl.Sound}
)

func newRig(tb testing.TB, info btl.Info, adjust ...func(*Config)) *rig {
	tb.Helper()
	r := newLoneRig(tb, info, 0, 0, adjust...)
	if err := r.AddPeers(newLoneRig(tb, info, 1, 0, adjust...).Card()); err != nil {
		tb.Fatal(err)
	}
	return r
}

func newLoneRig(tb testing.TB, info btl.Info, rank int, incarnation uint32, adjust ...func(*Config)) *rig {
	tb.Helper()
	info.Polled, info.MaxPayload = true, btl.MinPayloadLimit
	r := &rig{tb: tb, rail: &fakeRail{tb: tb, info: info}, clock: new(stillClock), sequence: firstNumber, ack: firstNumber}
	open := func(context.Context, *btl.Config) ([]btl.Module, error) { return []btl.Module{r.rail}, nil }
	cfg := Config{
		Rails: bml.Config{
			Rank: rank, Size: 3, Incarnation: incarnation, Secret: []byte("s"), FirstSequence: firstNumber,
			Transports: []bml.Use{{Transport: btl.Transport{Name: "fake", Open: open}}},
		},
		EagerLimit: 32, PipelineLimit: 96, ChunkSize: 64, UnexpectedLimit: minUnexpectedLimit,
		Internal: plumbing.Config{Scheduler: r.clock},
	}
	for _, f := range adjust {
		f(&cfg)
	}
	e, err := New(context.Background(), cfg)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(e.Abort)
	r.Engine, r.granted = e, r.ack+uint32(e.credit.Floor())
	return r
}

// withReplay is an adjustment that turns replay on.
func withReplay(cfg *Config) {
	cfg.Internal.Replay = &replay.Config{Memory: 1 << 30, GiveUp: func(error) {}}
}

func cardOf(tb testing.TB, rank int, incarnation uint32) []byte {
	tb.Helper()
	return newLoneRig(tb, trustedRail, rank, incarnation).Card()
}

// header returns the header of rank 1's next frame.
func (r *rig) header(f wire.Frame) wire.Header { return r.flagged(f, 0) }

func (r *rig) flagged(f wire.Frame, flags wire.Flags) wire.Header {
	lead := reliable.Lead(f.Kind, flags, bml.Stamp{Echo: true}, r.sequence)
	if f.Kind.Sequenced() {
		r.sequence++
	}
	return new(wire.Buffer).Build(lead, wire.Counters(r.ack, r.granted), &f)
}

// envelope returns that of rank 1's next message on a communicator.
func (r *rig) envelope(id CommID) wire.Envelope {
	r.number++
	return wire.Envelope{Comm: uint64(id), Number: r.number - 1}
}

// sealed adds the checksums as the wire's description has them.
func sealed(h wire.Header, payload []byte) wire.Header {
	castagnoli := crc32.MakeTable(crc32.Castagnoli)
	h = le.AppendUint32(h, crc32.Checksum(payload, castagnoli))
	return le.AppendUint32(h, crc32.Checksum(h, castagnoli))
}

// arrive hands a sound frame from rank 1 to the engine.
func (r *rig) arrive(h wire.Header, payload []byte) {
	if !r.rail.info.Intact {
		h = sealed(h, payload)
	}
	r.inPoll(func(s btl.Sink) { s.Frame(1, h, payload) })
}

func (r *rig) inPoll(f func(btl.Sink)) {
	r.rail.due = f
	r.Progress()
}

func (r *rig) pass(d time.Duration) {
	r.clock.now += d
	r.lock()
	defer r.unlock()
	r.timers.run(r.clock.now)
}

// expect requires a request to be complete, with an error that is want.
func (r *rig) expect(request Request, want error) Status {
	r.tb.Helper()
	status, done, err := request.Test()
	if !done || !errors.Is(err, want) {
		r.tb.Fatalf("complete: %v, with %v; want %v", done, err, want)
	}
	return status
}

// A fakeRail reaches every rank, and keeps what is sent on it.
type fakeRail struct {
	btl.Base
	tb   testing.TB
	info btl.Info
	sink btl.Sink
	due  func(btl.Sink) // for the next Poll

	sent         []wire.Header
	removed      []int
	full, closed bool
	// With borrows set, each payload is handed back during the next Send.
	borrows bool
	loans   []btl.Token
}

func (m *fakeRail) Info() btl.Info   { return m.info }
func (m *fakeRail) Card() []byte     { return nil }
func (m *fakeRail) Start(s btl.Sink) { m.sink = s }

func (m *fakeRail) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, nil)
	}
	return reach
}

func (m *fakeRail) Send(_ int, f *btl.Frame) (btl.Result, error) {
	if m.closed {
		m.tb.Error("Send was called after Close")
	}
	if m.full {
		return btl.Full, nil
	}
	m.handBack()
	m.sent = append(m.sent, bytes.Clone(f.Header))
	f.Header = f.Header[len(f.Header):] // as a loop of partial writes might leave it
	if !m.borrows {
		return btl.Copied, nil
	}
	m.loans = append(m.loans, f.Token)
	return btl.Borrowed, nil
}

func (m *fakeRail) handBack() {
	for _, token := range m.loans {
		m.sink.Done(token, nil)
	}
	m.loans = nil
}

func (m *fakeRail) Poll() bool {
	f := m.due
	m.due = nil
	if f != nil {
		f(m.sink)
	}
	return f != nil
}

func (m *fakeRail) Reset(int) { m.handBack() }

func (m *fakeRail) RemovePeer(rank int) {
	m.handBack()
	m.removed = append(m.removed, rank)
}

func (m *fakeRail) Close() error {
	m.handBack()
	m.closed = true
	return nil
}

func (m *fakeRail) last() wire.Header { return m.sent[len(m.sent)-1] }

// A stillClock is a scheduler that starts no goroutine and never waits.
type stillClock struct {
	now    time.Duration
	yields int
}

func (c *stillClock) Now() time.Duration                     { return c.now }
func (*stillClock) Go(func())                                {}
func (c *stillClock) NewBell() sched.Bell                    { return c }
func (*stillClock) Spins() bool                              { return false }
func (c *stillClock) YieldGoroutine()                        { c.yields++ }
func (*stillClock) YieldProcess()                            {}
func (*stillClock) Ring()                                    {}
func (*stillClock) Wait(context.Context, time.Duration) bool { return false }
