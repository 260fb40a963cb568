package ofi

import (
	"bytes"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// outcomes keeps the errors that a module hands back.
type outcomes struct {
	btl.Sink
	errs []error
}

func (o *outcomes) Done(_ btl.Token, err error) { o.errs = append(o.errs, err) }

func watchOutcomes(m *module) *outcomes {
	o := &outcomes{Sink: m.sink}
	m.sink = o
	return o
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func register(t *testing.T, m *module, buf []byte, access btl.Access) btl.Key {
	t.Helper()
	key, err := m.Register(buf, access)
	must(t, err)
	return key
}

func TestBadTransfersAreNamedAndHarmNothing(t *testing.T) {
	onEachProvider(t, func(t *testing.T, j *railtest.Job, a, b *module) {
		o := watchOutcomes(a)
		for _, size := range []int{8, 3 * maxPayload} {
			memory := railtest.Pattern(1, size)
			open, readOnly, stale := register(t, b, memory, btl.Readable|btl.Writable), register(t, b, memory, btl.Readable), register(t, b, memory, btl.Readable)
			b.Deregister(stale)
			for _, c := range []struct {
				move   func(int, []byte, btl.Key, int64, btl.Token) error
				key    btl.Key
				offset int64
				want   string
			}{
				{a.Get, stale, 0, "stale"}, {a.Put, stale, 0, "stale"}, {a.Put, readOnly, 0, "does not allow"},
				{a.Get, open, 1, "bounds"}, {a.Put, open, 1, "bounds"}, {a.Put, open, -1, "bounds"},
			} {
				buf := make([]byte, size)
				o.errs = nil
				must(t, c.move(1, buf, c.key, c.offset, 0))
				j.Until("the outcome", func() bool { return len(o.errs) > 0 })
				if err := o.errs[0]; btl.ScopeOf(err) != btl.ScopeOperation || !strings.Contains(err.Error(), c.want) {
					t.Errorf("%d bytes: got %v, want %q", size, err, c.want)
				}
				readFirst := c.key == stale && size >= minDirect && a.rma.reads
				if !bytes.Equal(memory, railtest.Pattern(1, size)) || !readFirst && !bytes.Equal(buf, make([]byte, size)) {
					t.Fatalf("%d bytes: memory changed, despite %v", size, o.errs[0])
				}
			}
		}
		if failures := j.Ranks[0].Log().Failures; failures != nil {
			t.Errorf("the path failed: %v", failures)
		}
	})
}

func TestNothingOfAnAbandonedPutLandsAfterDeregister(t *testing.T) {
	test := func(t *testing.T, j *railtest.Job, a, b *module) {
		memory := make([]byte, 40<<20)
		key, o := register(t, b, memory, btl.Writable), watchOutcomes(a)
		must(t, a.Put(1, railtest.Pattern(0, len(memory)), key, 0, 0))
		j.Until("the first bytes", func() bool { return memory[0] != 0 })
		a.Reset(1)
		if len(o.errs) != 1 || o.errs[0] == nil {
			t.Fatalf("after Reset the outcomes are %v", o.errs)
		}
		b.Deregister(key)
		clear(memory)
		pass(j, 0, 1) // behind all that was on its way
		if slices.Max(memory) != 0 {
			t.Error("the region was written after Deregister")
		}
	}
	onEachProvider(t, test)
	on(t, "efa", test)
}

// A provider that cannot take this ends the process.
func TestAModuleClosesAtAnyPointOfALongGet(t *testing.T) {
	memory := railtest.Pattern(1, 8<<20)
	buf := make([]byte, len(memory))
	for polls := range 20 {
		onEachProvider(t, func(t *testing.T, j *railtest.Job, a, b *module) {
			pass(j, 0, 1)
			o := watchOutcomes(a)
			must(t, a.Get(1, buf, register(t, b, memory, btl.Readable), 0, 0))
			for range polls {
				b.Poll()
				a.Poll()
			}
			must(t, a.Close())
			if len(o.errs) != 1 {
				t.Errorf("after %d polls and Close the outcomes are %v", polls, o.errs)
			}
		})
	}
}

func TestAPeerThatHasGoneHoldsUpNoOther(t *testing.T) {
	for _, provider := range tried {
		t.Run(provider, func(t *testing.T) {
			a, b, c := mustOpen(t, provider, 0), mustOpen(t, provider, 1), mustOpen(t, provider, 2)
			j := railtest.Start(t, a, b, c).Introduce()
			pass(j, 0, 1)
			pass(j, 0, 2)
			j.Ranks[1].Stop()
			f := &btl.Frame{Header: []byte{1}, Payload: make([]byte, a.info.MaxPayload)}
			j.Send(0, 1, f)
			for range 2 * maxPosted {
				j.Send(0, 2, f)
			}
			j.Await(2, 1+2*maxPosted)
			if failures := errors.Join(j.Ranks[0].Log().Failures...); errors.Is(failures, errStalled) {
				t.Error(failures)
			}
		})
	}
}

func TestStrangersAreRefused(t *testing.T) {
	for _, provider := range tried {
		t.Run(provider, func(t *testing.T) {
			a, b, stranger := mustOpen(t, provider, 0), mustOpen(t, provider, 1), mustOpen(t, provider, 0, func(cfg *btl.Config) { cfg.Key[0]++ })
			j := railtest.Start(t, a, b, stranger)
			j.Add(0, 1)
			j.Add(1, 0)
			pass(j, 0, 1)
			// The stranger knows the address, and has recorded the handshake.
			must(t, stranger.add(btl.Peer{Rank: 1, Cards: [][]byte{stranger.key.SealCard(b.cards[0])}}))
			recorded := a.key.Seal(wire.Hello, wire.Greeting{From: a.self, To: b.self, Caller: a.paths[1].nonce})
			frame := wire.AppendRecord(nil, wire.Frame, []byte("forged"), nil)

			stranger.control(stranger.paths[1], wire.Prefix{Kind: wire.Hello}, recorded)
			stranger.sayHello(stranger.paths[1])
			stranger.control(stranger.paths[1], wire.Prefix{Kind: wire.Data, Ticket: 1, Sent: 1}, frame)
			stranger.control(stranger.paths[1], wire.Prefix{Kind: 99}, frame)
			j.Until("three refusals", func() bool { return len(j.Ranks[1].Log().Refusals) >= 3 })
			pass(j, 0, 1)

			log := j.Ranks[1].Log()
			for i, want := range []string{"job's key", "no session", "not a message"} {
				if !strings.Contains(log.Refusals[i].Error(), want) {
					t.Errorf("got %v, want %q", log.Refusals[i], want)
				}
			}
			if len(log.Frames) != 2 || log.Failures != nil {
				t.Errorf("the session was disturbed: %+v", log)
			}
		})
	}
}

// The provider would dial again unasked, and say nothing of what it had lost.
func TestALostMessageFailsThePath(t *testing.T) {
	onEachProvider(t, func(t *testing.T, j *railtest.Job, a, _ *module) {
		pass(j, 0, 1)
		a.paths[1].session.stamp(wire.Data)
		a.watch(a.paths[1])
		j.Until("both ends to learn of it", func() bool { return j.Ranks[0].Log().Failures != nil })
		if failures := j.Ranks[1].Log().Failures; len(failures) != 1 || !errors.Is(failures[0], errLost) {
			t.Errorf("got %v", failures)
		}
		pass(j, 0, 1)
	})
}

func TestATransferEndsAlthoughTheByeOfItsPeerWasLost(t *testing.T) {
	onEachProvider(t, func(t *testing.T, j *railtest.Job, a, b *module) {
		key := register(t, b, make([]byte, minDirect), btl.Readable|btl.Writable)
		for _, c := range []struct {
			move func(int, []byte, btl.Key, int64, btl.Token) error
			size int
		}{{a.Get, 8}, {a.Put, 8}, {a.Put, minDirect}} {
			pass(j, 0, 1)
			o := watchOutcomes(a)
			// It is as if the peer had acknowledged the request, and reset the path before it answered.
			b.end(b.paths[0], errReset)
			must(t, c.move(1, make([]byte, c.size), key, 0, 0))
			s := &a.paths[1].session
			s.acked = s.sent
			j.Until("the outcome", func() bool { return len(o.errs) > 0 })
			if !errors.Is(o.errs[0], errPeerReset) {
				t.Errorf("%d bytes: got %v", c.size, o.errs[0])
			}
		}
	})
}

func TestAPeerThatBreaksTheProtocolLosesItsPath(t *testing.T) {
	store := (&wire.Request{Verb: wire.Store, Size: 9, Length: 9}).Encode()
	answer := wire.Answer{Tag: 5}.Encode()
	onEachProvider(t, func(t *testing.T, j *railtest.Job, a, _ *module) {
		for i, r := range []struct {
			kind   wire.Type
			header []byte
		}{{wire.Frame, make([]byte, btl.MaxHeader+1)}, {wire.Frame, nil}, {wire.Question, store[:]}, {wire.Reply, answer[:]}} {
			pass(j, 0, 1)
			p := a.paths[1]
			j.Until("room", func() bool { return a.reserve(p, len(r.header)) })
			p.record(r.kind, r.header, nil)
			a.dispatch(p)
			j.Until("the failure", func() bool { return len(j.Ranks[0].Log().Failures) > i })
			if err := j.Ranks[1].Log().Failures[i]; !strings.Contains(err.Error(), "cannot be understood") {
				t.Errorf("record %d: %v", i, err)
			}
		}
	})
}

// counter is a sink that allocates nothing.
type counter struct {
	btl.Sink
	events int
}

func (c *counter) Frame(int, []byte, []byte) { c.events++ }
func (c *counter) Done(btl.Token, error)     { c.events++ }

func TestFramesAndTransfersDoNotAllocate(t *testing.T) {
	onEachProvider(t, func(t *testing.T, j *railtest.Job, a, b *module) {
		pass(j, 0, 1)
		c := &counter{Sink: a.sink}
		a.sink, b.sink = c, c
		f, buf := &btl.Frame{Header: make([]byte, 32), Payload: make([]byte, 8)}, make([]byte, 8)
		key := register(t, b, make([]byte, 8), btl.Readable)
		source, target := make([]byte, minDirect), make([]byte, minDirect)
		allocations := testing.AllocsPerRun(200, func() {
			want := c.events + 3
			if result, err := a.Send(1, f); result != btl.Copied || err != nil || a.Get(1, buf, key, 0, 0) != nil {
				t.Fatal(result, err)
			}
			offered := register(t, b, source, btl.Readable)
			must(t, a.Get(1, target, offered, 0, 0))
			for c.events < want {
				b.Poll()
				a.Poll()
			}
			b.Deregister(offered)
		})
		if allocations > 0 && !raceDetector {
			t.Errorf("%v allocations for a frame and two Gets", allocations)
		}
	})
}
