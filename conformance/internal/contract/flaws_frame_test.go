package contract_test

import (
	"bytes"
	"errors"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

var frameFlaws = []flaw{
	{"cuts the longest payload", rule.Lengths, "sizes", "arrived with 8191 bytes", sound, func(b *broken) {
		b.frame = func(from int, header, payload []byte) { b.sink.Frame(from, header, payload[:min(len(payload), 8191)]) }
	}},
	{"claims sound delivery and drops frames", rule.Sound, "sound", "which a sound rail had accepted", sound, func(b *broken) {
		b.frame = b.every(1000, func(int, []byte, []byte) {})
	}},
	{"claims sound delivery and repeats frames", rule.Sound, "sound", "arrived 2 times", sound, func(b *broken) {
		b.frame = b.every(1000, func(from int, header, payload []byte) {
			b.sink.Frame(from, header, payload)
			b.sink.Frame(from, header, payload)
		})
	}},
	{"claims to be durable and drops frames on reset", rule.Durable, "durable", "a durable rail had accepted", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Delivery = btl.Durable }
	}},
	{"claims to be intact and flips a bit", rule.Intact, "intact", "promises to be intact", sound, func(b *broken) {
		b.frame = b.every(20, b.flipBit)
	}},
	{"claims to be confidential", rule.Confidential, "confidential", "in the clear", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Confidential = true }
	}},
	{"keeps the header", rule.OwnHeader, "own-header", "after it was the caller's again", sound, func(b *broken) {
		b.holdBack()
	}},
	{"holds the lock of Send in the sink", rule.SlowSink, "slow-sink", "watchdog", eventDriven, func(b *broken) {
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
	{"hands up frames inside Arm", rule.PolledCalls, "polled-calls", "from inside Arm", sound, func(b *broken) {
		b.arm = func() bool { return b.Poll() || b.Module.Arm() }
	}},
	{"asks only once where a payload goes", rule.PlaceAgain, "place-again", "written after it had been handed back", sound, func(b *broken) {
		answers := make(map[string][]byte)
		b.place = func(from int, header []byte, size int) []byte {
			if answers[string(header)] == nil {
				answers[string(header)] = b.sink.Place(from, header, size)
			}
			return answers[string(header)]
		}
	}},
	{"loses every frame of one size", rule.BestEffort, "best-effort", "gave up waiting", reference.Options{}, func(b *broken) {
		b.dropIf(func(_, payload []byte) bool { return len(payload) == 255 })
	}},
	{"takes a byte of the header without saying so", rule.LongestHeader, "longest-header", "too long", sound, func(b *broken) {
		b.limitFrames(btl.MaxHeader-1, 1<<20)
	}},
	{"counts the header in its limit", rule.LongestPayload, "longest-frame", "too long", sound, func(b *broken) { b.limitFrames(btl.MaxHeader, 8<<10) }},
	{"forgets to say that it is polled", rule.EventDriven, "event-driven", "gave up waiting", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Polled = false }
	}},
	{"takes a frame for its own keepalive", rule.AnyBytes, "any-bytes", "gave up waiting", sound, func(b *broken) {
		b.dropIf(func(header, payload []byte) bool { return len(payload) == 0 && bytes.Equal(header, []byte{0xFF}) })
	}},
	{"counts frames in 16 bits", rule.Sound, "many-frames", "gave up waiting", sound, func(b *broken) {
		b.frame = b.every(1<<16, func(int, []byte, []byte) {})
	}},
	{"changes long frames on a link that is not intact", rule.Unchanged, "unchanged", "arrived changed", sound, func(b *broken) {
		b.info = func(i *btl.Info) { i.Intact = false }
		now := b.every(20, b.flipBit)
		b.frame = func(from int, header, payload []byte) {
			if len(payload) > 3000 {
				now(from, header, payload)
			} else {
				b.sink.Frame(from, header, payload)
			}
		}
	}},
	{"gives up when both ends dial", rule.Opens, "dial-both", "Sink.Room or Sink.Fail", sound, func(b *broken) {
		b.room = func(rank int) {
			if rank > b.cfg.Rank {
				b.sink.Room(rank)
			}
		}
	}},
	{"returns a result of its own", rule.Send, "sizes", "unknown result", sound, func(b *broken) {
		b.send = func(int, *btl.Frame) (btl.Result, error) { return btl.Full + 1, nil }
	}},
	{"hands back a frame that it refused", rule.SendError, "scope-path", "says was not lent", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			result, err := b.Module.Send(rank, f)
			if err != nil {
				b.sink.Done(f.Token, err)
			}
			return result, err
		}
	}},
	{"stops for a checkpoint", rule.Quiesce, "quiesce", "gave up waiting", sound, func(b *broken) {
		b.quiescing = func() { b.poll = func() bool { return false } }
	}},
	{"places every payload", rule.Bulk, "sizes", "not Bulk", sound, func(b *broken) { b.frame = b.placeWhole }},
	{"places although it is event-driven", rule.NoPlacing, "sizes", "event-driven module called", eventDriven, func(b *broken) { b.frame = b.placeWhole }},
	{"writes to an answer of nil", rule.Discard, "place-discard", "out of range", sound, func(b *broken) {
		b.place = func(from int, header []byte, size int) []byte { return b.sink.Place(from, header, size)[:size] }
	}},
	{"tells of bytes before they are in place", rule.Placing, "loans", "written afterwards", sound, func(b *broken) {
		b.placing = func(from int, header []byte, size, _ int) { b.sink.Placing(from, header, size, size) }
	}},
	{"calls Placed twice", rule.Placed, "sizes", "twice", sound, func(b *broken) {
		b.placed = func(from int, header []byte, size int) {
			b.sink.Placed(from, header, size)
			b.sink.Placed(from, header, size)
		}
	}},
	{"reads on into the buffer that the sink has", rule.SteadyFrame, "slow-sink", "changed while", eventDriven, func(b *broken) {
		b.frame = func(from int, header, payload []byte) {
			overwrite := time.AfterFunc(time.Millisecond, func() { clear(payload) })
			defer overwrite.Stop()
			b.sink.Frame(from, header, payload)
		}
	}},
	{"shares a buffer between ranks", rule.AnyGoroutine, "concurrent", "in use", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			if b.job.flag.Swap(true) {
				return 0, errors.New("the buffer is in use")
			}
			defer b.job.flag.Store(false)
			time.Sleep(time.Microsecond)
			return b.Module.Send(rank, f)
		}
	}},
}

// flushOnlyLastPeer remembers one path that may hold frames back.
func flushOnlyLastPeer(b *broken) {
	last := 0
	b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
		last = rank
		return b.Module.Send(rank, f)
	}
	b.flush = func() { reference.FlushPath(b.Module, last) }
}

var flowFlaws = []flaw{
	{"never flushes", rule.Flush, "flush", "gave up waiting", sound, func(b *broken) { b.flush = func() {} }},
	{"blocks when full", rule.NoBlocking, "never-blocks", "watchdog", sound, func(b *broken) {
		sent := 0
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			sent++
			if sent > 20 {
				<-b.t.Context().Done()
			}
			return b.Module.Send(rank, f)
		}
	}},
	{"says Room only once", rule.Room, "full-room", "Sink.Room or Sink.Fail", sound, func(b *broken) {
		b.room = func(rank int) {
			b.room = func(int) {}
			b.sink.Room(rank)
		}
	}},
	{"loses a wake-up", rule.Wake, "wake-frame", "polling only after Sink.Wake", sound, func(b *broken) { b.wake = func() {} }},
	{"arms without looking", rule.Busy, "arm-busy", "polling only after Sink.Wake", sound, func(b *broken) {
		b.arm = func() bool { b.Module.Arm(); return false }
	}},
	{"misses what arrives during Arm", rule.Busy, "wake-race", "polling only after Sink.Wake", sound, func(b *broken) {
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
	{"is always busy", rule.Worked, "idle", "no work", sound, func(b *broken) { b.arm = func() bool { return true } }},
	{"flushes only the last peer", rule.Flush, "flush", "gave up waiting", sound, flushOnlyLastPeer},
	{"flushes only the last peer, with best effort", rule.Flush, "flush", "gave up waiting", reference.Options{}, flushOnlyLastPeer},
	{"flushes only the last peer, for the explorer", rule.Flush, "explore", "the script of seed", sound, flushOnlyLastPeer},
	{"holds every frame once one has More", rule.More, "more", "gave up waiting", sound, func(b *broken) {
		holding := false
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			holding = holding || f.More
			held := *f
			held.More = holding
			return b.Module.Send(rank, &held)
		}
	}},
	{"says Full and sends", rule.Full, "full-room", "accepted 0 times", sound, func(b *broken) {
		sent := 0
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			copied := *f
			copied.Payload, copied.Token = bytes.Clone(f.Payload), 0
			result, err := b.Module.Send(rank, &copied)
			sent++
			if sent == 10 {
				return btl.Full, err
			}
			if result == btl.Borrowed {
				result = btl.Copied
			}
			return result, err
		}
		b.done = func(btl.Token, error) {}
	}},
	{"tells only the last full path of room", rule.Room, "full-each-path", "Sink.Room or Sink.Fail", sound, func(b *broken) {
		last := 0
		b.onFull(func(rank int) { last = rank })
		b.room = func(rank int) {
			if rank == last {
				b.sink.Room(rank)
			}
		}
	}},
	{"misses room that comes during Send", rule.Room, "full-race", "Sink.Room or Sink.Fail", eventDriven, func(b *broken) {
		var (
			waiting atomic.Bool
			fulls   int
		)
		b.onFull(func(int) {
			fulls++
			if fulls > 1 {
				time.Sleep(time.Millisecond)
			}
			waiting.Store(true)
		})
		first := true
		b.room = func(rank int) {
			if waiting.Swap(false) || first {
				b.sink.Room(rank)
			}
			first = false
		}
	}},
	{"does not report a dial that fails", rule.Room, "full-failed-dial", "had closed", sound, func(b *broken) {
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			if result, err := b.Module.Send(rank, f); err == nil {
				return result, nil
			}
			return btl.Full, nil
		}
	}},
	{"is full for all when it is for one", rule.SlowPeer, "slow-peer", "another was stopped", sound, func(b *broken) {
		full := -1
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			if full >= 0 {
				return btl.Full, nil
			}
			result, err := b.Module.Send(rank, f)
			if result == btl.Full {
				full = rank
			}
			return result, err
		}
		b.room = func(rank int) {
			full = -1
			b.sink.Room(rank)
		}
	}},
	{"serves its lowest peer first", rule.SlowPeer, "busy-peer", "before every Poll", sound, func(b *broken) {
		b.queueInbound()
		b.polling = func() { time.Sleep(100 * time.Microsecond) }
	}},
	{"waits a little when full", rule.Send, "never-blocks", "the fastest of many", sound, func(b *broken) {
		b.onFull(func(int) { time.Sleep(5 * time.Millisecond) })
	}},
	{"waits for its queue in Reset", rule.NoBlocking, "never-blocks", "Reset took over", sound, func(b *broken) {
		b.reset = func(rank int) {
			time.Sleep(time.Second / 2)
			b.Module.Reset(rank)
		}
	}},
	{"waits in Poll", rule.NoWaiting, "poll-idle", "the fastest of many", sound, func(b *broken) { b.polling = func() { time.Sleep(time.Millisecond) } }},
	{"polls until nothing is left", rule.Bounded, "poll-bounded", "and goes on", sound, func(b *broken) {
		b.poll = func() (worked bool) {
			for b.Module.Poll() {
				worked = true
			}
			return worked
		}
	}},
	{"never owns to work", rule.Worked, "sizes", "returned false", sound, func(b *broken) {
		b.poll = func() bool { return b.Module.Poll() && b.cfg.Size == 0 }
	}},
	{"wakes only for a peer that it has heard from", rule.Wake, "wake-first-contact", "had not said so", sound, func(b *broken) {
		b.wakeIf(func() bool { return b.heard.Load() })
	}},
	{"does not wake for room", rule.Wake, "wake-room", "had not said so", sound, func(b *broken) {
		var full atomic.Bool
		b.onFull(func(int) { full.Store(true) })
		b.room = func(rank int) {
			full.Store(false)
			b.sink.Room(rank)
		}
		b.wakeIf(func() bool { return !full.Load() })
	}},
	{"does not wake for a failure", rule.Wake, "wake-failure", "had not said so", sound, func(b *broken) {
		b.closing = func() { b.job.flag.Store(true) }
		b.wakeIf(func() bool { return !b.job.flag.Load() })
	}},
	{"is disarmed by Send", rule.StaysArmed, "wake-own-send", "had not said so", sound, func(b *broken) {
		var armed atomic.Bool
		b.arm = func() bool {
			armed.Store(true)
			return b.Module.Arm()
		}
		b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
			armed.Store(false)
			return b.Module.Send(rank, f)
		}
		b.wakeIf(armed.Load)
	}},
}
