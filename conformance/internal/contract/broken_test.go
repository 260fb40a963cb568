package contract_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/contract"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
)

// A flaw is one way of breaking the reference transport.
type flaw struct {
	name     string
	caughtBy string
	says     string // part of the report
	base     reference.Options
	apply    func(*broken)
}

var (
	sound       = reference.Options{Delivery: btl.Sound}
	eventDriven = reference.Options{Delivery: btl.Sound, EventDriven: true}
)

func TestBrokenTransportFailsItsCase(t *testing.T) {
	for _, f := range slices.Concat(openingFlaws, frameFlaws, fenceFlaws, memoryFlaws) {
		t.Run(f.name, func(t *testing.T) {
			// In a bubble, a wait that never ends takes no time.
			synctest.Test(t, func(t *testing.T) {
				got := runCase(t, f.caughtBy, breakReference(t, f))
				if got.Status != check.Fail || !strings.Contains(got.Detail, f.says) {
					t.Errorf("%s: %s: %s\nwant a failure that says %q", f.caughtBy, got.Status, got.Detail, f.says)
				}
			})
		})
	}
}

func runCase(t *testing.T, name string, s contract.Subject) check.Outcome {
	t.Helper()
	cases := contract.Cases()
	i := slices.IndexFunc(cases, func(c contract.Case) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("there is no case %q", name)
	}
	return check.Run(t.Context(), 500*time.Millisecond, func(ct *check.T) { cases[i].Run(ct, s) })
}

func breakReference(t *testing.T, f flaw) contract.Subject {
	return contract.Subject{
		New: func() btl.Transport {
			transport := reference.New(f.base)
			open, lastLoan := transport.Open, new([]byte)
			transport.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
				b := &broken{t: t, cfg: cfg, lastLoan: lastLoan}
				f.apply(b)
				modules, err := open(ctx, b.cfg)
				b.Module = modules[0]
				return []btl.Module{b}, err
			}
			return transport
		},
		Break: func(m btl.Module, peer int) error { return reference.Break(m.(*broken).Module, peer) },
		Tap:   func(m btl.Module) []byte { return reference.Tap(m.(*broken).Module) },
	}
}

var openingFlaws = []flaw{
	{"panics while opening", "open", "panic: no such device", sound, func(*broken) { panic("no such device") }},
	{"declares an impossible payload", "open", "MaxPayload is 7", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.MaxPayload = 7 }
	}},
	{"changes its config", "open-config", "the Config", sound, func(b *broken) { b.cfg.Interfaces[0].Name = "mine" }},
	{"changes its info", "info-constant", "Latency", sound, func(b *broken) {
		var calls time.Duration
		b.info = func(i *btl.Info) { calls++; i.Latency = calls }
	}},
	{"gives no reasons", "reach-reasons", "want one or the other", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach { return btl.Reach{Bits: b.Module.AddPeers(peers).Bits} }
	}},
	{"shares memory between nodes", "reach-nodes", "another node", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			peers[0].Node = b.cfg.Node
			return b.Module.AddPeers(peers)
		}
	}},
	{"trusts a card", "reach-bad-cards", "index out of range", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			_ = peers[0].Cards[0][3]
			return b.Module.AddPeers(peers)
		}
	}},
	{"ignores the key", "stranger", "the wrong key", sound, func(b *broken) {
		cfg := *b.cfg
		cfg.Key = [32]byte{}
		b.cfg = &cfg
	}},
	{"ignores incarnations", "unknown-incarnation", "another incarnation", sound, func(b *broken) {
		b.addPeers = func(peers []btl.Peer) btl.Reach {
			peers[0].Incarnation = 0
			return b.Module.AddPeers(peers)
		}
	}},
	{"remembers a removed peer", "remove-peer", "had been removed", sound, func(b *broken) {
		b.removePeer = func(rank int) { b.Module.Reset(rank) }
	}},
}

var frameFlaws = []flaw{
	{"cuts the longest payload", "sizes", "arrived with 8191 bytes", sound, func(b *broken) {
		b.frame = func(from int, header, payload []byte) { b.sink.Frame(from, header, payload[:min(len(payload), 8191)]) }
	}},
	{"claims sound delivery and drops frames", "sound", "frames that a sound rail had accepted", sound, func(b *broken) {
		b.frame = b.everyThousandth(func(int, []byte, []byte) {})
	}},
	{"claims sound delivery and repeats frames", "sound", "arrived 2 times", sound, func(b *broken) {
		b.frame = b.everyThousandth(func(from int, header, payload []byte) {
			b.sink.Frame(from, header, payload)
			b.sink.Frame(from, header, payload)
		})
	}},
	{"claims to be durable and drops frames on reset", "durable", "a durable rail had accepted", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Delivery = btl.Durable }
	}},
	{"claims to be intact and flips a bit", "intact", "promises to be intact", sound, func(b *broken) {
		b.frame = b.everyThousandth(func(from int, header, payload []byte) {
			payload[0] ^= 1
			b.sink.Frame(from, header, payload)
		})
	}},
	{"claims to be confidential", "confidential", "in the clear", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Confidential = true }
	}},
	{"keeps the header", "own-header", "after it was the caller's again", sound, func(b *broken) {
		b.holdBack()
	}},
	{"never flushes", "flush", "gave up waiting", sound, func(b *broken) {
		b.holdBack()
		b.flush = func() {}
	}},
	{"blocks when full", "never-blocks", "watchdog", sound, func(b *broken) {
		sent := 0
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			sent++
			if sent > 20 {
				<-b.t.Context().Done()
			}
			return b.Module.Send(rank, f)
		}
	}},
	{"says Room only once", "full-room", "Sink.Room or Sink.Fail", sound, func(b *broken) {
		b.room = func(rank int) {
			b.room = func(int) {}
			b.sink.Room(rank)
		}
	}},
	{"holds the lock of Send in the sink", "slow-sink", "watchdog", eventDriven, func(b *broken) {
		lock := make(chan struct{}, 1)
		b.frame = func(from int, header, payload []byte) {
			lock <- struct{}{}
			b.sink.Frame(from, header, payload)
			<-lock
		}
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			select {
			case lock <- struct{}{}:
				<-lock
			case <-b.t.Context().Done():
			}
			return b.Module.Send(rank, f)
		}
	}},
	{"hands up frames inside Arm", "polled-calls", "from inside Arm", sound, func(b *broken) {
		b.arm = func() bool { return b.Poll() || b.Module.Arm() }
	}},
	{"asks only once where a payload goes", "place-again", "written after it had been handed back", sound, func(b *broken) {
		answers := make(map[string][]byte)
		b.place = func(from int, header []byte, size int) []byte {
			if answers[string(header)] == nil {
				answers[string(header)] = b.sink.Place(from, header, size)
			}
			return answers[string(header)]
		}
	}},
	{"loses a wake-up", "wake-frame", "polling only after Sink.Wake", sound, func(b *broken) { b.wake = func() {} }},
	{"arms without looking", "arm-busy", "polling only after Sink.Wake", sound, func(b *broken) {
		b.arm = func() bool { b.Module.Arm(); return false }
	}},
	{"misses what arrives during Arm", "wake-race", "polling only after Sink.Wake", sound, func(b *broken) {
		var arming atomic.Bool
		b.arm = func() bool {
			arming.Store(true)
			defer arming.Store(false)
			defer time.Sleep(time.Millisecond)
			return b.Module.Arm()
		}
		b.wake = func() {
			if !arming.Load() {
				b.sink.Wake()
			}
		}
	}},
	{"is always busy", "idle", "no work", sound, func(b *broken) { b.arm = func() bool { return true } }},
	{"reports its own reset", "reset-silent", "Reset led to Sink.Fail", sound, func(b *broken) {
		b.reset = func(rank int) { b.sink.Fail(rank, errors.New("reset")) }
	}},
	{"takes a closed connection for a death", "scope-path", "ScopePeer", sound, func(b *broken) {
		b.fail = func(rank int, err error) { b.sink.Fail(rank, &btl.Error{Scope: btl.ScopePeer, Err: err}) }
	}},
	{"hides a broken path", "broken-path", "after a full path had broken", sound, func(b *broken) { b.fail = func(int, error) {} }},
}

var fenceFlaws = []flaw{
	{"keeps a lent buffer", "loans", "lent buffers to be handed back", sound, func(b *broken) {
		b.done = func(btl.Token, error) { b.done = nil }
	}},
	{"hands a buffer back twice", "loans", "already handed back", sound, func(b *broken) {
		b.done = func(token btl.Token, err error) { b.sink.Done(token, err); b.sink.Done(token, err) }
	}},
	{"keeps its loans in a map", "loans-same-token", "lent buffers to be handed back", sound, func(b *broken) {
		seen := make(map[btl.Token]bool)
		b.done = func(token btl.Token, err error) {
			if !seen[token] {
				b.sink.Done(token, err)
			}
			seen[token] = true
		}
	}},
	{"says Copied and borrows", "own-payload", "after it was the caller's again", sound, func(b *broken) {
		b.done = func(btl.Token, error) {}
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if result == btl.Borrowed {
				result = btl.Copied
			}
			return result, err
		}
	}},
	{"encrypts in place", "own-payload", "may only read", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			defer clear(f.Payload)
			return b.Module.Send(rank, f)
		}
	}},
	{"keeps its loans on reset", "reset-loans", "after Reset", sound, func(b *broken) { b.reset = func(int) {} }},
	{"keeps its loans on close", "close-loans", "loans not handed back", sound, func(b *broken) {
		b.closing = func() { b.done = func(btl.Token, error) {} }
	}},
	{"writes after close", "close-loans", "written after it had been handed back", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if result == btl.Borrowed {
				*b.lastLoan = f.Payload
			}
			return result, err
		}
		// Rank 1 closes after the lender, and so makes the write without a race.
		if b.cfg.Rank == 1 {
			b.closing = func() { clear(*b.lastLoan) }
		}
	}},
	{"calls its sink after close", "close-silent", "after Close", sound, func(b *broken) {
		b.closing = func() { time.AfterFunc(time.Millisecond, b.sink.Wake) }
	}},
	{"leaks a goroutine", "close-goroutines", "goroutines are left", sound, func(b *broken) {
		go func() { <-b.t.Context().Done() }()
	}},
	{"leaks a descriptor", "close-descriptors", "left open", sound, func(b *broken) {
		f, err := os.Open(os.DevNull)
		if err != nil {
			panic(err)
		}
		b.t.Cleanup(func() { f.Close() })
	}},
}

var memoryFlaws = []flaw{
	{"ignores the offset", "memory-get", "are wrong", sound, func(b *broken) {
		b.get = func(rank int, buf []byte, key btl.Key, _ int64, token btl.Token) error {
			return b.Module.Memory().Get(rank, buf, key, 0, token)
		}
	}},
	{"checks no bounds", "memory-bounds", "succeeded, despite a range outside", sound, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(buf[:cap(buf)], access)
		}
	}},
	{"checks no access", "memory-access", "only readable", sound, func(b *broken) {
		b.register = func(buf []byte, _ btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(buf, btl.Readable|btl.Writable)
		}
	}},
	{"puts into a copy", "memory-put", "the peer's memory was wrong", sound, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(bytes.Clone(buf), access)
		}
	}},
	{"never deregisters", "memory-stale-key", "despite a stale key", sound, func(b *broken) { b.deregister = func(btl.Key) {} }},
	{"reads on after Deregister", "memory-revoked", "changed meanwhile", sound, func(b *broken) {
		var late func()
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			*b.lastLoan = buf
			return b.Module.Memory().Register(buf, access)
		}
		b.get = func(_ int, buf []byte, _ btl.Key, _ int64, token btl.Token) error {
			region := *b.lastLoan
			late = func() {
				copy(buf, region)
				b.sink.Done(token, nil)
			}
			return nil
		}
		b.polling = func() {
			if read := late; read != nil {
				late = nil
				read()
			}
		}
	}},
	{"fails the path for a bad key", "memory-bad-key", "other than ScopeOperation", sound, func(b *broken) {
		b.done = func(token btl.Token, err error) { b.sink.Done(token, errors.Unwrap(err)) }
	}},
}
