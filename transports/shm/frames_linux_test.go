package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/ring"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

// There are more peers than hot places and large rings, all dial at once, and
// every rank sleeps whenever it can.
func TestAllToAllLosesNothing(t *testing.T) {
	const size, frames = maxHot + 4, 200
	content := pattern(maxPayload + frames)
	var group sync.WaitGroup
	for me, r := range newJob(t, size) {
		group.Go(func() {
			var next [size]int
			received := 0
			r.onFrame = func(from int, header, payload []byte) {
				n, length := int(binary.LittleEndian.Uint16(header)), int(binary.LittleEndian.Uint16(header[2:]))
				if n != next[from] || !bytes.Equal(payload, content[n:n+length]) {
					t.Errorf("rank %d got frame %d from %d instead of %d, or its bytes differ", me, n, from, next[from])
				}
				next[from]++
				received++
			}
			random := rand.New(rand.NewPCG(uint64(me), 0))
			for n := range frames {
				for hop := 1; hop < size; hop++ {
					length := random.IntN(maxPayload+1) >> random.IntN(10)
					f := btl.Frame{Header: make([]byte, 4+random.IntN(61)), Payload: content[n : n+length], More: random.IntN(2) == 0}
					binary.LittleEndian.PutUint32(f.Header, uint32(length<<16|n))
					for !r.offer((me+hop)%size, &f) {
						rooms := r.rooms
						r.until("room", func() bool { return r.rooms > rooms })
					}
				}
			}
			r.Flush()
			r.until("the last frame", func() bool { return received == frames*(size-1) })
			if len(r.failures) != 0 {
				t.Errorf("rank %d: %v", me, r.failures)
			}
		})
	}
	group.Wait()
}

func TestSleepersNeverMissAFrame(t *testing.T) {
	const rounds = 10000
	a, b := newPair(t)
	var group sync.WaitGroup
	for me, r := range []*rank{a, b} {
		group.Go(func() {
			received := 0
			r.onFrame = func(int, []byte, []byte) { received++ }
			for n := range rounds {
				r.until("its turn", func() bool { return received >= n+me })
				r.send(1-me, []byte{1}, nil)
			}
			r.until("the last frame", func() bool { return received == rounds })
		})
	}
	group.Wait()
}

func TestFlushWakesTheReaderOfHeldFrames(t *testing.T) {
	a, b := newPair(t)
	b.arm()
	a.offer(1, &btl.Frame{Header: []byte{1}, More: true})
	a.Flush()
	b.sleep("a held frame")
	if !b.Poll() || len(b.frames) != 1 {
		t.Errorf("got %d frames", len(b.frames))
	}
}

func TestFullWriterIsWokenForRoom(t *testing.T) {
	for _, size := range []int{0, 2000, maxPayload} {
		a, b := newPair(t)
		sent := a.fill(1, size)
		a.arm()
		b.until("every frame", func() bool { return len(b.frames) == sent })
		a.sleep("room")
		a.Poll()
		if a.rooms != 1 || a.fill(1, size) == 0 {
			t.Errorf("payloads of %d: %d calls of Room, or no room after all", size, a.rooms)
		}
	}
}

func TestWriterOutOfBlocksIsWokenByAnotherReader(t *testing.T) {
	ranks := newJob(t, 12)
	a := ranks[0]
	for _, r := range ranks[1:] {
		connect(a, r)
	}
	starved := 1
	for a.fill(starved, maxPayload) > 0 {
		a.Reset(starved) // The stack waits for no room there.
		starved++
	}
	if starved < 5 {
		t.Errorf("%d stalled readers took the whole pool", starved-1)
	}
	a.arm()
	ranks[1].Poll()
	a.sleep("blocks")
	a.Poll()
	if a.rooms != 1 || a.fill(starved, maxPayload) == 0 {
		t.Errorf("%d calls of Room, or no room after all", a.rooms)
	}
}

func TestPollTakesABoundedBatch(t *testing.T) {
	a, b := newPair(t)
	a.fill(1, 0)
	// The pair has just taken turns, so the first frame may be an answer.
	b.Poll()
	if len(b.frames) != 1 {
		t.Errorf("the first Poll took %d frames", len(b.frames))
	}
	b.Poll()
	if len(b.frames) != 1+pollBatch {
		t.Errorf("the second Poll took %d frames", len(b.frames)-1)
	}
}

func TestResetLosesNoFrame(t *testing.T) {
	a, b := newPair(t)
	sent := a.fill(1, maxPayload)
	a.Reset(1)
	b.Reset(0)
	b.until("the earlier frames", func() bool { return len(b.frames) == sent })
	a.send(1, []byte{2}, nil)
	b.until("a later frame", func() bool { return len(b.frames) == sent+1 })
	if len(a.failures)+len(b.failures) != 0 {
		t.Error(a.failures, b.failures)
	}
}

func TestBadFramesAreRefusedAlone(t *testing.T) {
	a, b := newPair(t)
	for _, f := range []btl.Frame{{}, {Header: make([]byte, btl.MaxHeader+1)}, {Header: []byte{1}, Payload: make([]byte, maxPayload+1)}} {
		_, err := a.Send(1, &f)
		wantScope(t, err, btl.ScopeOperation)
	}
	for _, to := range []int{-1, 0, 2} {
		_, err := a.Send(to, &btl.Frame{Header: []byte{1}})
		wantScope(t, err, btl.ScopePath)
	}
	connect(a, b)
}

func TestCorruptRingEndsThePathForGood(t *testing.T) {
	place := func(offset, size uint64) []byte { return binary.NativeEndian.AppendUint64(nil, offset<<32|size) }
	for name, record := range map[string]struct {
		kind    ring.Kind
		payload []byte
	}{
		"unknown kind":     {helpRecord + 1, nil},
		"reserved kind":    {ring.Corrupt, nil},
		"short place":      {pooledRecord, []byte{1}},
		"outside the pool": {pooledRecord, place(segment.PoolSize-1, 2)},
		"too long":         {pooledRecord, place(0, maxPayload+1)},
		"short invitation": {helpRecord, nil},
	} {
		t.Run(name, func(t *testing.T) {
			a, b := newPair(t)
			a.peers[1].link.out.Write(record.kind, []byte{1}, record.payload)
			if err := b.failure(); !errors.Is(err, errCorrupt) || len(b.frames) != 0 {
				t.Errorf("got %v and %d frames", err, len(b.frames))
			}
			if _, err := b.Send(0, &btl.Frame{Header: []byte{1}}); !errors.Is(err, errCorrupt) {
				t.Errorf("a later Send returned %v", err)
			}
			wantScope(t, a.failure(), btl.ScopePath)
		})
	}
}

func TestCorruptPositionEndsThePath(t *testing.T) {
	a, b := newPair(t)
	a.fill(1, 0)
	copy(b.home.segment.Ring(0), pattern(8))
	if err := a.failure(); !errors.Is(err, errCorrupt) {
		t.Error(err)
	}
}

func TestFramesAllocateNothing(t *testing.T) {
	a, b := newPair(t)
	received := 0
	b.onFrame = func(int, []byte, []byte) { received++ }
	var frames []btl.Frame
	for i, size := range []int{0, 8, 1000, eagerLimit, maxPayload} {
		frames = append(frames, btl.Frame{Header: make([]byte, 40), Payload: make([]byte, size), More: i%2 == 0})
	}
	const runs = 500
	allocations := testing.AllocsPerRun(runs, func() {
		for i := range frames {
			_, _ = a.Send(1, &frames[i])
		}
		a.Flush()
		b.Poll()
		a.Arm()
		a.Poll()
	})
	if allocations != 0 || received != (runs+1)*len(frames) {
		t.Errorf("%v allocations a round, and %d frames", allocations, received)
	}
}

func TestRingsThatShareAReadyBitAreAllRead(t *testing.T) {
	const size = 64 + 8
	hub := newRank(t, 0, size)
	var spokes []*rank
	for number := 1; number < size; number++ {
		r := newRank(t, number, size)
		hub.meet(r.asPeer())
		r.meet(hub.asPeer())
		connect(hub, r)
		spokes = append(spokes, r)
	}
	sent := 0
	for _, r := range spokes {
		sent += r.fill(0, 0) // More than a batch, with no announcement after it.
	}
	hub.until("every frame", func() bool { return len(hub.frames) == sent })
	if len(hub.inbox.hot) != maxHot {
		t.Errorf("%d rings are watched", len(hub.inbox.hot))
	}
}

func TestASleeperIsWokenWhileItsCountOfNapsWraps(t *testing.T) {
	a, b := newPair(t)
	b.inbox.naps = math.MaxUint32 - 3
	for n := range 4 {
		b.arm()
		a.send(1, []byte{1}, nil)
		b.sleep("a frame")
		b.until("the frame", func() bool { return len(b.frames) > n })
	}
}
