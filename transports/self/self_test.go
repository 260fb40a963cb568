package self

import (
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// An end is a module, and a sink that keeps what it is told.
type end struct {
	btl.Sink
	module              btl.Module
	peer                btl.Peer
	frames              []string
	done                []error
	rooms, fails, wakes int
}

func (e *end) Frame(_ int, header, payload []byte) {
	e.frames = append(e.frames, string(header)+string(payload))
}
func (e *end) Done(_ btl.Token, err error) { e.done = append(e.done, err) }
func (e *end) Room(int)                    { e.rooms++ }
func (e *end) Fail(int, error)             { e.fails++ }
func (e *end) Wake()                       { e.wakes++ }

func open(t *testing.T, transport btl.Transport, cfg btl.Config) *end {
	t.Helper()
	modules, err := transport.Open(t.Context(), &cfg)
	if err != nil {
		t.Fatal(err)
	}
	m := modules[0]
	e := &end{module: m, peer: btl.Peer{Rank: cfg.Rank, Incarnation: cfg.Incarnation, Node: cfg.Node, Cards: [][]byte{m.Card()}}}
	m.Start(e)
	return e
}

func (e *end) add(other *end) error { return e.module.AddPeers([]btl.Peer{other.peer}).Reasons[0] }

func (e *end) send(to *end, payload string) btl.Result {
	result, err := e.module.Send(to.peer.Rank, &btl.Frame{Header: []byte(">"), Payload: []byte(payload)})
	if err != nil {
		e.fails++
	}
	return result
}

// strangers returns two ranks of a group, of which only a has added b.
func strangers(t *testing.T) (a, b *end) {
	t.Helper()
	group := Group()
	a, b = open(t, group, btl.Config{Rank: 0}), open(t, group, btl.Config{Rank: 1})
	if err := a.add(b); err != nil {
		t.Fatal(err)
	}
	return a, b
}

func pair(t *testing.T) (a, b *end) {
	t.Helper()
	a, b = strangers(t)
	if err := b.add(a); err != nil {
		t.Fatal(err)
	}
	return a, b
}

func TestOnlyTheSameJobGroupAndNodeIsReached(t *testing.T) {
	group, alone := Group(), Transport()
	a, first := open(t, group, btl.Config{}), open(t, alone, btl.Config{})
	for name, other := range map[string]*end{
		"group": open(t, Group(), btl.Config{Rank: 1}),
		"job":   open(t, group, btl.Config{Rank: 1, Key: [32]byte{1}}),
		"node":  open(t, group, btl.Config{Rank: 1, Node: "b"}),
	} {
		if a.add(other) == nil {
			t.Errorf("a rank of another %s is reached", name)
		}
	}
	if first.add(first) != nil || first.add(open(t, alone, btl.Config{Rank: 1})) == nil {
		t.Error("self must reach its own rank, and no other")
	}
}

func TestAFrameForARankThatHasNotAddedItsSenderIsNotLost(t *testing.T) {
	a, b := strangers(t)
	if a.send(b, "early") != btl.Full {
		t.Fatal("the frame was accepted, though it would be dropped")
	}
	if err := b.add(a); err != nil {
		t.Fatal(err)
	}
	a.module.Poll()
	if a.rooms != 1 || a.send(b, "again") != btl.Copied || !b.module.Poll() || !slices.Equal(b.frames, []string{">again"}) {
		t.Errorf("told of room %d times, and %q arrived", a.rooms, b.frames)
	}
}

func TestWhoeverWaitsForRoomHearsOfAClose(t *testing.T) {
	a, b := strangers(t)
	a.send(b, "early")
	if err := errors.Join(b.module.Close(), b.module.Close()); err != nil { // the second does nothing
		t.Fatal(err)
	}
	a.module.Poll()
	if a.fails != 1 {
		t.Errorf("told of %d failures", a.fails)
	}
}

func TestAFullMailboxHoldsItsSenderBackUntilItIsPolled(t *testing.T) {
	a, b := pair(t)
	sent, payload := 0, string(make([]byte, maxPayload))
	for sent <= mailboxLimit/maxPayload && a.send(b, payload) == btl.Copied {
		sent++
	}
	b.module.Poll()
	a.module.Poll()
	if sent != mailboxLimit/maxPayload || len(b.frames) != sent || a.rooms != 1 {
		t.Errorf("%d frames were taken, %d arrived, and room came %d times", sent, len(b.frames), a.rooms)
	}
}

func TestAnArmedModuleIsWokenOnce(t *testing.T) {
	a, b := pair(t)
	idle := !b.module.Arm()
	a.send(b, "1")
	a.send(b, "2")
	if !idle || b.wakes != 1 || !b.module.Arm() {
		t.Errorf("idle at first: %v; woken %d times", idle, b.wakes)
	}
}

func TestRemoteMemoryKeepsToItsRegionAndAccess(t *testing.T) {
	a, b := pair(t)
	region, got, memory := []byte("region"), make([]byte, 3), a.module.Memory()
	key, err := b.module.Memory().Register(region, btl.Readable)
	errs := []error{err, memory.Get(1, got, key, 3, 0), memory.Get(1, got, key, 4, 0), memory.Get(1, got, key, -1, 0), memory.Put(1, got, key, 0, 0)}
	a.module.Poll()
	b.module.Memory().Deregister(key)
	errs = append(errs, memory.Get(1, got, key, 0, 0))
	a.module.Poll()
	if len(slices.Compact(errs)) != 1 || len(a.done) != 5 || a.done[0] != nil || string(got) != "ion" || string(region) != "region" {
		t.Fatalf("read %q of %q, with %v and then %v", got, region, errs, a.done)
	}
	for i, err := range a.done[1:] {
		if btl.ScopeOf(err) != btl.ScopeOperation {
			t.Errorf("bad access %d: %v", i, err)
		}
	}
}
