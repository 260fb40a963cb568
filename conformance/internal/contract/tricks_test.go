package contract_test

import (
	"bytes"
	"errors"
	"maps"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// These set the hooks that several flaws have in common.

// change has the module opened with a changed copy of its Config.
func (b *broken) change(f func(*btl.Config)) {
	cfg := *b.cfg
	f(&cfg)
	b.cfg = &cfg
}

func (b *broken) changePeers(f func(*btl.Peer)) {
	b.addPeers = func(peers []btl.Peer) btl.Reach {
		for i := range peers {
			f(&peers[i])
		}
		return b.Module.AddPeers(peers)
	}
}

// failSends has Send return the error that why gives, if it gives one.
func (b *broken) failSends(why func() error) {
	b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
		if err := why(); err != nil {
			return 0, err
		}
		return b.Module.Send(rank, f)
	}
}

// limitFrames refuses a frame whose header, or whose header and payload, are longer than given.
func (b *broken) limitFrames(header, whole int) {
	b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
		if len(f.Header) > header || len(f.Header)+len(f.Payload) > whole {
			return 0, errors.New("too long")
		}
		return b.Module.Send(rank, f)
	}
}

// onFull calls f just before Send returns Full.
func (b *broken) onFull(f func(rank int)) {
	b.send = func(rank int, frame *btl.Frame) (btl.Result, error) {
		result, err := b.Module.Send(rank, frame)
		if result == btl.Full {
			f(rank)
		}
		return result, err
	}
}

// leak starts a goroutine that lasts as long as the test.
func (b *broken) leak() {
	go func() { <-b.t.Context().Done() }()
}

func (b *broken) wakeIf(cond func() bool) {
	b.wake = func() {
		if cond() {
			b.sink.Wake()
		}
	}
}

func (b *broken) dropIf(cond func(header, payload []byte) bool) {
	b.frame = func(from int, header, payload []byte) {
		if !cond(header, payload) {
			b.sink.Frame(from, header, payload)
		}
	}
}

// every returns a hook that hands most frames up, and each nth to f.
func (b *broken) every(n int, f func(int, []byte, []byte)) func(int, []byte, []byte) {
	seen := 0
	return func(from int, header, payload []byte) {
		seen++
		if seen%n == 0 {
			f(from, header, payload)
			return
		}
		b.sink.Frame(from, header, payload)
	}
}

func (b *broken) flipBit(from int, header, payload []byte) {
	if len(payload) > 0 {
		payload[0] ^= 1
	}
	b.sink.Frame(from, header, payload)
}

func (b *broken) placeWhole(from int, header, payload []byte) {
	copy(b.sink.Place(from, header, len(payload)), payload)
	b.sink.Placed(from, header, len(payload))
}

// holdBack keeps frames with More until Flush, without copying them.
func (b *broken) holdBack() {
	var held []func()
	b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
		if kept := *f; f.More {
			held = append(held, func() { _, _ = b.Module.Send(rank, &kept) })
			return btl.Copied, nil
		}
		return b.Module.Send(rank, f)
	}
	b.flush = func() {
		for _, send := range held {
			send()
		}
		held = nil
		b.Module.Flush()
	}
}

// queueInbound takes in all that has arrived at each Poll, and hands
// up one frame, of the lowest rank that has any.
func (b *broken) queueInbound() {
	queues := make(map[int][]func())
	b.frame = func(from int, header, payload []byte) {
		header, payload = bytes.Clone(header), bytes.Clone(payload)
		queues[from] = append(queues[from], func() { b.sink.Frame(from, header, payload) })
	}
	b.poll = func() (worked bool) {
		for b.Module.Poll() {
			worked = true
		}
		for _, from := range slices.Sorted(maps.Keys(queues)) {
			if queue := queues[from]; len(queue) > 0 {
				queues[from] = queue[1:]
				queue[0]()
				return true
			}
		}
		return worked
	}
}
