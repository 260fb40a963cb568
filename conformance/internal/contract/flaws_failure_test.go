package contract_test

import (
	"bytes"
	"errors"
	"os"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

var failureFlaws = []flaw{
	{"reports its own reset", rule.ResetSilent, "reset-silent", "Reset led to Sink.Fail", sound, func(b *broken) {
		b.reset = func(rank int) { b.sink.Fail(rank, errors.New("reset")) }
	}},
	{"takes a closed connection for a death", rule.ScopePeer, "scope-path", "ScopePeer", sound, func(b *broken) {
		b.fail = func(rank int, err error) { b.sink.Fail(rank, &btl.Error{Scope: btl.ScopePeer, Err: err}) }
	}},
	{"hides a broken path", rule.Fail, "broken-path", "gave up waiting", sound, func(b *broken) { b.fail = func(int, error) {} }},
	{"takes a reset for a death", rule.ScopePeer, "reset-by-peer", "ScopePeer", sound, func(b *broken) {
		b.reset = func(rank int) { b.sink.Fail(rank, &btl.Error{Scope: btl.ScopePeer, Err: os.ErrClosed}) }
	}},
	{"takes a closed connection for its own end", rule.ScopeModule, "scope-path", "ScopeModule", sound, func(b *broken) {
		b.fail = func(rank int, err error) { b.sink.Fail(rank, &btl.Error{Scope: btl.ScopeModule, Err: err}) }
	}},
	{"says that a broken path is as good as before", rule.ScopeOperation, "broken-path", "excuses no lost frame", sound, func(b *broken) {
		b.fail = func(rank int, err error) { b.sink.Fail(rank, &btl.Error{Scope: btl.ScopeOperation, Err: err}) }
	}},
	{"fails every path with one", rule.ScopePath, "scope-path", "nothing had harmed it", sound, func(b *broken) {
		b.fail = func(_ int, err error) {
			for rank := range b.cfg.Size {
				b.sink.Fail(rank, err)
			}
		}
	}},
	{"never clears the deadline of its handshake", rule.Unharmed, "long-idle", "i/o timeout", sound, func(b *broken) {
		deadline := time.Now().Add(time.Second)
		b.failSends(func() error {
			if time.Now().After(deadline) {
				return os.ErrDeadlineExceeded
			}
			return nil
		})
	}},
	{"reports a failure for ever", rule.FailResets, "fail-resets", "for one failure", sound, func(b *broken) {
		b.fail = func(rank int, err error) {
			b.poll = func() bool {
				time.Sleep(time.Millisecond)
				b.Module.Poll()
				b.sink.Fail(rank, err)
				return true
			}
		}
	}},
	{"stays down after Reset", rule.Reopens, "reset-reopens", "Send to accept", sound, func(b *broken) {
		b.reset = func(int) { b.failSends(func() error { return os.ErrClosed }) }
	}},
	{"leaves a goroutine for each reset", rule.ResetReleases, "reset-releases", "left 24 goroutines", sound, func(b *broken) {
		b.reset = func(rank int) {
			b.leak()
			b.Module.Reset(rank)
		}
	}},
}

var fenceFlaws = []flaw{
	{"keeps a lent buffer", rule.Borrowed, "loans", "lent buffers to be handed back", sound, func(b *broken) {
		b.done = func(btl.Token, error) { b.done = nil }
	}},
	{"hands a buffer back twice", rule.Loans, "loans", "already handed back", sound, func(b *broken) {
		b.done = func(token btl.Token, err error) { b.sink.Done(token, err); b.sink.Done(token, err) }
	}},
	{"keeps its loans in a map", rule.Tokens, "loans-same-token", "lent buffers to be handed back", sound, func(b *broken) {
		seen := make(map[btl.Token]bool)
		b.done = func(token btl.Token, err error) {
			if !seen[token] {
				b.sink.Done(token, err)
			}
			seen[token] = true
		}
	}},
	{"says Copied and borrows", rule.Copied, "own-payload", "after it was the caller's again", sound, func(b *broken) {
		b.done = func(btl.Token, error) {}
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if result == btl.Borrowed {
				result = btl.Copied
			}
			return result, err
		}
	}},
	{"encrypts in place", rule.ReadOnly, "own-payload", "may only read", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			defer clear(f.Payload)
			return b.Module.Send(rank, f)
		}
	}},
	{"keeps its loans on reset", rule.ResetLoans, "reset-loans", "after Reset", sound, func(b *broken) { b.reset = func(int) {} }},
	{"keeps its loans on close", rule.Close, "close-loans", "loans not handed back", sound, func(b *broken) {
		b.closing = func() { b.done = func(btl.Token, error) {} }
	}},
	{"writes after close", rule.Untouched, "close-loans", "written after it had been handed back", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if result == btl.Borrowed {
				b.job.buf = f.Payload
			}
			return result, err
		}
		// Rank 1 closes after the lender, and so makes the write without a race.
		if b.cfg.Rank == 1 {
			b.closing = func() { clear(b.job.buf) }
		}
	}},
	{"calls its sink after close", rule.Closed, "close-silent", "after Close", sound, func(b *broken) {
		b.closing = func() { time.AfterFunc(time.Millisecond, b.sink.Wake) }
	}},
	{"leaks a goroutine", rule.Close, "close-goroutines", "goroutines are left", sound, (*broken).leak},
	{"leaks a descriptor", rule.Close, "close-descriptors", "left open", sound, func(b *broken) {
		f, err := os.Open(os.DevNull)
		if err != nil {
			panic(err)
		}
		b.t.Cleanup(func() { f.Close() })
	}},
	{"takes the token 0 for no loan", rule.Tokens, "loans-same-token", "lent buffers to be handed back", sound, func(b *broken) {
		b.done = func(token btl.Token, err error) {
			if token != 0 {
				b.sink.Done(token, err)
			}
		}
	}},
	{"arms without a look at what its goroutines hold", rule.Wake, "pending-arm", "had not said so", sound, func(b *broken) {
		b.arm = func() bool { return b.Module.Arm() && b.heard.Load() }
	}},
	{"carries half a payload over to the next connection", rule.Intact, "pending-poll", "arrived changed", sound, func(b *broken) {
		b.reset = func(rank int) {
			b.job.flag.Store(true)
			b.Module.Reset(rank)
		}
		b.frame = func(from int, header, payload []byte) {
			if b.job.flag.Load() {
				b.flipBit(from, header, payload)
				return
			}
			b.sink.Frame(from, header, payload)
		}
	}},
	{"loses the loans of a peer that it removes", rule.Loans, "explore-faults", "the script of seed", sound, func(b *broken) {
		b.removePeer = func(rank int) {
			b.done = func(btl.Token, error) {}
			b.Module.RemovePeer(rank)
		}
	}},
	{"leaks a dial that Close meets", rule.Close, "pending-race", "goroutines are left", sound, func(b *broken) {
		b.onFull(func(int) { b.closing = b.leak })
		b.room = func(rank int) {
			b.closing = nil
			b.sink.Room(rank)
		}
	}},
	{"forgets a peer that it resets before it has heard from it", rule.Reopens, "pending-reset", "gave up waiting", sound, func(b *broken) {
		b.reset = func(rank int) {
			b.Module.Reset(rank)
			if !b.heard.Load() {
				b.dropIf(func(_, _ []byte) bool { return true })
			}
		}
	}},
	{"removes only a peer that it has heard from", rule.Removed, "pending-remove", "had been removed", sound, func(b *broken) {
		b.removePeer = func(rank int) {
			b.Module.Reset(rank)
			if b.heard.Load() {
				b.Module.RemovePeer(rank)
			}
		}
	}},
	{"leaks what Poll has not adopted", rule.Close, "pending-close", "goroutines are left", sound, func(b *broken) {
		b.closing = func() {
			if !b.heard.Load() && b.Module.Arm() {
				b.leak()
			}
		}
	}},
	{"needs Start before Close", rule.Unstarted, "close-unstarted", "nil pointer", sound, func(b *broken) { b.closing = func() { b.sink.Wake() } }},
	{"waits in Close for its peer to read", rule.CloseEnds, "close-full", "Close has not returned", sound, func(b *broken) {
		b.onFull(func(int) {
			if b.heard.Load() && b.cfg.Rank == 0 {
				b.closing = func() { <-b.t.Context().Done() }
			}
		})
	}},
	{"does not wait for a call of the sink", rule.Closed, "close-silent", "still under way", eventDriven, func(b *broken) {
		b.frame = func(from int, header, payload []byte) {
			if !b.heard.Swap(true) || b.cfg.Rank != 0 {
				b.sink.Frame(from, header, payload)
				return
			}
			go b.sink.Frame(from, bytes.Clone(header), bytes.Clone(payload))
		}
	}},
	{"lets a goroutine end by itself", rule.Close, "close-goroutines", "outlived Close", sound, func(b *broken) {
		b.closing = func() {
			go func() {
				select {
				case <-time.After(time.Second):
				case <-b.t.Context().Done():
				}
			}()
		}
	}},
}
