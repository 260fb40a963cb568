package ofi

import (
	"bytes"
	"errors"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const long = 5<<20 + 1

// next waits for the next outcome.
func (o *outcomes) next(j *railtest.Job) error {
	j.T.Helper()
	j.Until("the outcome", func() bool { return len(o.errs) > 0 })
	err := o.errs[0]
	o.errs = o.errs[1:]
	return err
}

func TestEachProviderMovesLongTransfersInTheWayThatItCanBeTrustedWith(t *testing.T) {
	needLibrary(t)
	l, _ := fabric.Load(library(), false)
	for provider, want := range map[string]struct{ reads, writes bool }{
		"verbs": {true, true}, "efa-new": {true, true}, "efa": {true, false}, "tcp": {l.Version() >= fabric.V(1, 18), false},
		"efa-emulated": {}, "cxi": {}, "opx": {}, "psm2": {}, "shm": {},
	} {
		on(t, provider, func(t *testing.T, j *railtest.Job, a, b *module) {
			memory, buf := railtest.Pattern(1, long+5), make([]byte, long)
			key, o := register(t, b, memory, btl.Readable|btl.Writable), watchOutcomes(a)
			expect := func(what string, directly bool) {
				t.Helper()
				must(t, o.next(j))
				direct, staged := uint64(long), uint64(0)
				if !directly {
					direct, staged = staged, direct
				}
				if !bytes.Equal(buf, memory[5:]) || a.counts.direct != direct || a.counts.staged != staged {
					t.Errorf("%s: the bytes differ, or the counts are %+v", what, a.counts)
				}
				a.counts.direct, a.counts.staged = 0, 0
			}
			must(t, a.Get(1, buf, key, 5, 0))
			expect("get", want.reads)
			buf = railtest.Pattern(2, long)
			must(t, a.Put(1, buf, key, 5, 0))
			expect("put", want.writes)
		})
	}
}

func TestARegisteredBufferNeedsNothingOfItsOwner(t *testing.T) {
	on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
		memory, buf := railtest.Pattern(1, long), make([]byte, long)
		window, o := register(t, b, memory, btl.Readable|btl.Writable), watchOutcomes(a)
		source := slices.Clone(memory)
		must(t, a.Put(1, source, window, 0, 0))
		must(t, o.next(j))
		must(t, a.Get(1, buf, window, 0, 0))
		must(t, o.next(j))
		made := fakeNumber(t, "registrations").Load()
		for range 3 {
			key := register(t, b, memory[1:], btl.Readable)
			must(t, errors.Join(a.Get(1, buf[1:], key, 0, 0), a.Put(1, source[:minDirect], window, 0, 0)))
			sent := a.paths[1].session.sent
			for len(o.errs) < 2 && sent == a.paths[1].session.sent && j.Ranks[0].Log().Failures == nil {
				a.Poll() // and never b
			}
			if len(o.errs) != 2 || errors.Join(o.errs...) != nil || a.counts.staged != 0 {
				t.Fatalf("the outcomes are %v, and the counts %+v", o.errs, a.counts)
			}
			o.errs = nil
			b.Deregister(key)
		}
		if more := fakeNumber(t, "registrations").Load() - made; more != 0 {
			t.Errorf("%d more registrations were made", more)
		}
	})
}

func TestAKeyIsStaleAlthoughItsRegistrationIsCached(t *testing.T) {
	on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
		memory, o := railtest.Pattern(1, long), watchOutcomes(a)
		stale := register(t, b, memory, btl.Readable)
		b.Deregister(stale)
		fresh := register(t, b, memory, btl.Readable) // in the same place
		for _, flushed := range []bool{false, true} {
			must(t, a.Get(1, make([]byte, long), stale, 0, 0))
			if err := o.next(j); err == nil || btl.ScopeOf(err) != btl.ScopeOperation {
				t.Errorf("with the cache flushed %v: %v", flushed, err)
			}
			b.Deregister(fresh)
			b.cache.Flush()
		}
	})
}

func TestADamagedKeyNeverReachesTheProvider(t *testing.T) {
	on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
		memory, o := railtest.Pattern(1, minDirect), watchOutcomes(a)
		key := register(t, b, memory, btl.Readable)
		for i := range key {
			damaged, buf := key, make([]byte, minDirect)
			damaged[i] ^= 1
			must(t, a.Get(1, buf, damaged, 0, 0))
			if err := o.next(j); err == nil && !bytes.Equal(buf, memory) || a.rma.opened > 0 {
				t.Fatalf("byte %d: the bytes are wrong, or RMA was tried", i)
			}
		}
	})
}

func TestAFenceStopsOnePathsReadsAndLetsTheOthersFinish(t *testing.T) {
	for _, provider := range []string{"verbs", "efa", "tcp"} {
		t.Run(provider, func(t *testing.T) {
			const size = 48 << 20
			a, b, c := mustOpen(t, provider, 0), mustOpen(t, provider, 1), mustOpen(t, provider, 2)
			j, memory := railtest.Start(t, a, b, c).Introduce(), bytes.Repeat([]byte{1}, size)
			o, dropped, kept := watchOutcomes(a), make([]byte, size), make([]byte, size)
			pass(j, 0, 1)
			pass(j, 0, 2)
			must(t, a.Get(1, dropped, register(t, b, memory, btl.Readable), 0, 0))
			must(t, a.Get(2, kept, register(t, c, memory, btl.Readable), 0, 0))
			j.Until("the first bytes", func() bool { return dropped[0] != 0 && kept[0] != 0 })
			a.Reset(1)
			if len(o.errs) != 1 || o.next(j) == nil {
				t.Fatalf("after Reset the outcomes are %v", o.errs)
			}
			clear(dropped)
			must(t, o.next(j))
			pass(j, 0, 1)
			if slices.Max(dropped) != 0 || !bytes.Equal(kept, memory) {
				t.Error("bytes landed after the fence, or the other path's did not")
			}
		})
	}
}

func TestEnoughIsInFlightForAFastLink(t *testing.T) {
	on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
		pass(j, 0, 1)
		memory := make([]byte, 64<<20)
		must(t, a.Get(1, make([]byte, len(memory)), register(t, b, memory, btl.Readable), 0, 0))
		const bytesPerMicrosecond, roundTrip = 400e3 / 8, 500
		if posted := a.paths[1].direct.waiting.first().started; posted < bytesPerMicrosecond*roundTrip {
			t.Errorf("%d bytes have been posted", posted)
		}
	})
}

func TestPathsShareTheOperationsThatAProviderTakes(t *testing.T) {
	a, b, c := mustOpen(t, "verbs", 0), mustOpen(t, "verbs", 1), mustOpen(t, "verbs", 2)
	j, memory := railtest.Start(t, a, b, c).Introduce(), make([]byte, 64<<20)
	pass(j, 0, 1)
	pass(j, 0, 2)
	setFault(t, "drops_rma", 1)
	must(t, a.Get(1, make([]byte, minDirect), register(t, b, memory, btl.Readable), 0, 0))
	must(t, a.Get(2, make([]byte, len(memory)), register(t, c, memory, btl.Readable), 0, 0))
	if posted := a.paths[2].direct.posted.len(); posted != a.rma.capacity/2 {
		t.Errorf("one of two paths has %d of %d", posted, a.rma.capacity)
	}
}

func TestAPathThatAFenceSchedulesIsServed(t *testing.T) {
	a, b, c := mustOpen(t, "verbs", 0), mustOpen(t, "verbs", 1), mustOpen(t, "verbs", 2)
	j, o := railtest.Start(t, a, b, c).Introduce(), watchOutcomes(a)
	pass(j, 0, 1)
	pass(j, 0, 2)
	setFault(t, "drops_rma", 1)
	for rank, owner := range map[int]*module{1: b, 2: c} {
		must(t, a.Get(rank, make([]byte, long), register(t, owner, make([]byte, long), btl.Readable), 0, 0))
	}
	// One piece from rank 2 has failed, and a message from rank 1 has been lost.
	a.paths[2].direct.posted.posted[0].Use.transfer.failure = errors.New("the connection broke")
	a.paths[1].session.announced++
	a.schedule(a.paths[1])
	if err := o.next(j); !errors.Is(err, errLost) {
		t.Fatal(err)
	}
	must(t, o.next(j))
}

func TestARailWorksWhenTheProgramsBuffersHaveTakenAllLockedMemory(t *testing.T) {
	on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
		memory, buf, o := railtest.Pattern(1, long), make([]byte, long), watchOutcomes(a)
		key := register(t, b, memory, btl.Readable)
		setFault(t, "memory_limit", fakeNumber(t, "registered_bytes").Load()+long)
		must(t, a.Get(1, buf, key, 0, 0))
		must(t, o.next(j))
		if !bytes.Equal(buf, memory) || a.counts.direct != long {
			t.Errorf("the bytes differ, or the counts are %+v", a.counts)
		}
	})
}

func TestARailThatHasFailedKeepsNoRegistration(t *testing.T) {
	on(t, "verbs", func(t *testing.T, _ *railtest.Job, a, _ *module) {
		a.Deregister(register(t, a, make([]byte, long), btl.Readable))
		key := register(t, a, make([]byte, long), btl.Readable)
		a.failModule(errStalled)
		idle := a.cache.Idle()
		a.Deregister(key)
		if idle || a.cache.Idle() {
			t.Error("one is kept, and no tick will age it")
		}
	})
}

// tickUntil runs the module's ticks as fast as the peer answers, and returns how many it took.
func tickUntil(j *railtest.Job, m *module, done func() bool) (ticks int) {
	for ; !done() && ticks < 1000; ticks++ {
		m.tick()
		if p := m.paths[1]; p.state == established {
			m.control(p, p.session.stamp(wire.Ping), nil)
			j.Until("an answer", func() bool { return p.session.heard || done() })
		}
	}
	return ticks
}

func TestAnOperationThatNeverCompletesFailsItsPath(t *testing.T) {
	for _, c := range []struct {
		fault string
		start func(a *module, key btl.Key) error
	}{
		{"drops_rma", func(a *module, key btl.Key) error { return a.Get(1, make([]byte, long), key, 0, 0) }},
		{"drops_rma", func(a *module, key btl.Key) error { return a.Put(1, make([]byte, long), key, 0, 0) }},
		{"drops_sends", func(a *module, _ btl.Key) error {
			_, err := a.Send(1, &btl.Frame{Header: []byte{1}, Payload: make([]byte, 5000)})
			return err
		}},
	} {
		on(t, "verbs", func(t *testing.T, j *railtest.Job, a, b *module) {
			pass(j, 0, 1)
			key, o := register(t, b, make([]byte, long), btl.Readable|btl.Writable), watchOutcomes(a)
			setFault(t, c.fault, 1)
			must(t, c.start(a, key))
			for range 2 * stallLimit / tickInterval {
				a.tick() // b is not polled, and may only have paused
			}
			failures := func() []error { return j.Ranks[0].Log().Failures }
			if failures() != nil {
				t.Fatalf("with a peer that does not answer: %v", failures())
			}
			ticks := tickUntil(j, a, func() bool { return failures() != nil })
			if len(failures()) != 1 || !errors.Is(failures()[0], errStalled) || ticks > int(stallLimit/tickInterval)+2 {
				t.Fatalf("%s: after %d ticks the failures are %v", c.fault, ticks, failures())
			}
			if c.fault == "drops_sends" {
				return
			}
			if !errors.Is(o.next(j), errStalled) {
				t.Error("the transfer did not end with the path")
			}
			// The path does without RMA for a while, and so does not stall again.
			must(t, c.start(a, key))
			must(t, o.next(j))
		})
	}
}

func TestAStackIsKeptAwakeWhileAPeerMayBeReading(t *testing.T) {
	for _, provider := range []string{"opx", "psm2", "tcp"} {
		on(t, provider, func(t *testing.T, j *railtest.Job, a, b *module) {
			pass(j, 0, 1)
			j.Until("sleep", func() bool { return !b.Arm() })
			key := register(t, b, make([]byte, long), btl.Readable)
			if !b.Arm() {
				t.Error("it would sleep just after it has offered a long buffer")
			}
			j.Until("sleep", func() bool { return !b.Arm() }) // nobody may come for an hour
			if a.rma.reads {
				return
			}
			must(t, a.Get(1, make([]byte, long), key, 0, 0))
			j.Until("a request", func() bool { return b.paths[0].session.sent > 0 })
			if !b.Arm() {
				t.Error("it would sleep in the middle of a transfer")
			}
		})
	}
}

func TestOnlyADescriptorThatWakesIsSleptOn(t *testing.T) {
	for provider, want := range map[string]bool{"verbs": true, "cxi": true, "tcp": true, "psm2": false, "opx": false, "efa": false} {
		if got := mustOpen(t, provider, 0); got.alarm.sleeps() != want || got.Close() != nil {
			t.Errorf("%s: sleeps is %v", provider, !want)
		}
	}
}
