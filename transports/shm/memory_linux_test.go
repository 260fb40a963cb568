package shm

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
	"github.com/railyard-mpi/railyard/transports/shm/internal/share"
)

const mebibyte = 1 << 20

func TestGetAndPutMoveExactlyTheirBytes(t *testing.T) {
	for kinds := range 8 {
		ownerInHeap, userInHeap, ownerPolls := kinds&1 != 0, kinds&2 != 0, kinds&4 != 0
		t.Run(fmt.Sprintf("region in heap %v, buffer in heap %v, owner polls %v", ownerInHeap, userInHeap, ownerPolls), func(t *testing.T) {
			ranks := newJob(t, 2) // The first Get opens the link.
			owner, user := ranks[0], ranks[1]
			content := pattern(3*mebibyte + 100)
			region := owner.memory(content, ownerInHeap)
			key := owner.register(region, btl.Readable|btl.Writable)
			buf := user.memory(content, userInHeap)

			var polling sync.WaitGroup
			var over atomic.Bool
			defer polling.Wait()
			defer over.Store(true)
			polling.Go(func() {
				for ownerPolls && !over.Load() {
					owner.Poll()
				}
			})
			for _, size := range []int{0, 1, share.MinSize - 1, share.MinSize + 1, mebibyte, 3*mebibyte + 7} {
				clear(buf)
				if err := user.get(0, buf[:size], key, 13); err != nil || !bytes.Equal(buf[:size], content[13:13+size]) || buf[size] != 0 {
					t.Errorf("Get of %d bytes: wrong bytes, or error %v", size, err)
				}
			}
			err := user.put(0, buf[:2*mebibyte], key, 5)
			copy(content[5:], buf[:2*mebibyte])
			if err != nil || !bytes.Equal(region, content) {
				t.Errorf("Put: wrong bytes, or error %v", err)
			}
		})
	}
}

func TestQueuedTransfersAllComplete(t *testing.T) {
	owner, user := newPair(t)
	const parts, part = 40, 100_000
	content := pattern(parts * part)
	key, buf := owner.register(owner.memory(content, true), btl.Readable), make([]byte, len(content))
	for i := range parts {
		if err := user.Get(0, buf[i*part:][:part], key, int64(i*part), btl.Token(i)); err != nil {
			t.Fatal(err)
		}
		user.Poll()
	}
	for i := range parts {
		if err := user.outcome(btl.Token(i), nil); err != nil {
			t.Error(err)
		}
	}
	if !bytes.Equal(buf, content) {
		t.Error("wrong bytes")
	}
}

func TestBadAccessHarmsNoMemory(t *testing.T) {
	owner, user := newPair(t)
	content := pattern(100)
	region := owner.memory(content, true)
	stale := owner.register(region, btl.Writable)
	owner.Deregister(stale)
	readable, writable := owner.register(region[:50], btl.Readable), owner.register(region[:50], btl.Writable)
	owner.Deregister(stale) // Its entry is another region's now.
	foreign, padded := user.register(user.memory(content, true), btl.Writable), writable
	padded[31] = 1

	buf := make([]byte, 10)
	for _, c := range []struct{ got, want error }{
		{user.put(0, buf, stale, 0), errStaleKey},
		{user.put(0, buf, foreign, 0), errStaleKey},
		{user.put(0, buf, padded, 0), errStaleKey},
		{user.get(0, buf, btl.Key{}, 0), errStaleKey},
		{user.get(0, buf, regionKey{segment.Regions, 1}.encode(), 0), errStaleKey},
		{user.put(0, buf, readable, 0), errAccess},
		{user.get(0, buf, writable, 0), errAccess},
		{user.put(0, buf, writable, 41), errRange},
		{user.put(0, buf, writable, -1), errRange},
		{user.get(0, buf, readable, math.MaxInt64), errRange},
	} {
		wantScope(t, c.got, btl.ScopeOperation)
		if !errors.Is(c.got, c.want) {
			t.Errorf("got %v, want %v", c.got, c.want)
		}
	}
	if !bytes.Equal(region, content) || !bytes.Equal(buf, make([]byte, 10)) {
		t.Error("a refused access changed memory")
	}
	if err := user.get(0, buf, readable, 40); err != nil {
		t.Error(err)
	}
}

func TestRegisterRefusesWhatItCannotLend(t *testing.T) {
	r := newRank(t, 0, 1)
	buf := r.memory([]byte{1}, true)
	_, err := r.Register(nil, btl.Readable)
	wantScope(t, err, btl.ScopeOperation)
	_, err = r.Register(buf, 0)
	wantScope(t, err, btl.ScopeOperation)
	var last btl.Key
	for range segment.Regions {
		last = r.register(buf, btl.Readable)
	}
	_, err = r.Register(buf, btl.Readable)
	wantScope(t, err, btl.ScopeOperation)
	r.Deregister(last)
	r.register(buf, btl.Readable)
}

func TestWithCMAOffOnlyAllocMemoryIsReached(t *testing.T) {
	on, off := newRank(t, 0, 2), newRank(t, 1, 2, cmaOff)
	on.meet(off.asPeer())
	off.meet(on.asPeer())
	content := pattern(mebibyte)
	if note := off.Info().Notes[0]; !strings.Contains(note, "RAILYARD_SHM_CMA is off") {
		t.Errorf("the note is %q", note)
	}
	_, err := off.Register(content, btl.Readable)
	wantScope(t, err, btl.ScopeOperation)

	buf := make([]byte, mebibyte)
	if err := on.get(1, buf, off.register(off.memory(content, true), btl.Readable), 0); err != nil || !bytes.Equal(buf, content) {
		t.Errorf("Get of Alloc memory: wrong bytes, or error %v", err)
	}
	wantScope(t, off.get(0, buf, on.register(on.memory(content, false), btl.Readable), 0), btl.ScopeOperation)
}

// A sharedGet is a Get of two pieces, of which the user has copied the first.
type sharedGet struct {
	owner, user  *rank
	key          btl.Key
	content, buf []byte
}

const (
	sharedToken = 1
	sharedSize  = minRelay / 2 // too short to be relayed
)

func startSharedGet(t *testing.T, inHeap bool) *sharedGet {
	g := &sharedGet{content: pattern(sharedSize)}
	g.owner, g.user = newPair(t)
	g.key, g.buf = g.owner.register(g.owner.memory(g.content, inHeap), btl.Readable), g.user.memory(make([]byte, sharedSize), inHeap)
	if err := g.user.Get(0, g.buf, g.key, 0, sharedToken); err != nil {
		t.Fatal(err)
	}
	return g
}

// stall has the owner claim the second piece, as if it were stopped in the
// middle of copying it, and returns what lets it go on.
func (r *rank) stall(peer int) (resume func()) {
	l := r.peers[peer].link
	r.receive(l, pollBatch)
	if _, _, ok := l.sharedCopy.helper.Claim(); !ok {
		r.t.Fatal("the owner was offered no piece")
	}
	return func() {
		l.sharedCopy.helper.Settle(false)
		l.wake()
	}
}

func TestPollingOwnerCopiesTheSecondHalf(t *testing.T) {
	for _, inHeap := range []bool{true, false} {
		g := startSharedGet(t, inHeap)
		if g.buf[sharedSize-1] != 0 || !g.owner.Poll() || !bytes.Equal(g.buf, g.content) {
			t.Errorf("in heap %v: the owner did not copy its half", inHeap)
		}
		if err := g.user.outcome(sharedToken, nil); err != nil {
			t.Error(err)
		}
	}
}

func TestLateOwnerWritesNothing(t *testing.T) {
	g := startSharedGet(t, true)
	if err := g.user.outcome(sharedToken, nil); err != nil || !bytes.Equal(g.buf, g.content) {
		t.Errorf("wrong bytes, or error %v", err)
	}
	clear(g.buf)
	g.owner.Poll()
	if !bytes.Equal(g.buf, make([]byte, sharedSize)) {
		t.Error("the owner wrote a buffer that had been handed back")
	}
}

func TestPieceThatTheOwnerFailsIsRedone(t *testing.T) {
	g := startSharedGet(t, true)
	resume := g.owner.stall(1)
	g.user.arm()
	resume()
	g.user.sleep("the piece")
	if err := g.user.outcome(sharedToken, nil); err != nil || !bytes.Equal(g.buf, g.content) {
		t.Errorf("wrong bytes, or error %v", err)
	}
}

func TestBufferStaysLentWhileTheOwnerHasAPiece(t *testing.T) {
	for name, abandon := range map[string]func(*rank, int){"Reset": (*rank).Reset, "RemovePeer": (*rank).RemovePeer} {
		t.Run(name, func(t *testing.T) {
			g := startSharedGet(t, true)
			resume := g.owner.stall(1)
			queued := g.user.Get(0, make([]byte, 1), g.key, 0, 2)
			abandon(g.user, 0)
			wantScope(t, g.user.outcome(2, queued), btl.ScopePath)
			g.user.arm()
			if g.user.isDone(sharedToken) {
				t.Fatal("the buffer came back while the owner could write it")
			}
			resume()
			wantScope(t, g.user.outcome(sharedToken, nil), btl.ScopePath)
		})
	}
}

func TestResetKeepsTheOwnerFromBeginning(t *testing.T) {
	g := startSharedGet(t, true)
	g.user.Reset(0)
	g.owner.Poll()
	if !g.user.isDone(sharedToken) || g.buf[sharedSize-1] != 0 {
		t.Error("the buffer is still lent, or was written after Reset")
	}
}

// returnsOnlyAfter runs call, and then release once call is seen to have begun.
func returnsOnlyAfter(t *testing.T, call func(), begun func() bool, release func()) {
	var released atomic.Bool
	var group sync.WaitGroup
	group.Go(func() {
		call()
		if !released.Load() {
			t.Error("the call returned while a peer could write its memory")
		}
	})
	await(begun)
	released.Store(true)
	release()
	group.Wait()
}

func TestCloseOutwaitsTheOwnersPiece(t *testing.T) {
	g := startSharedGet(t, true)
	returnsOnlyAfter(t, g.user.close, g.owner.peers[1].link.peerLeft, g.owner.stall(1))
	if !errors.Is(g.user.done[sharedToken], errClosed) {
		t.Errorf("the Get ended with %v", g.user.done)
	}
}

func TestDeregisterOutwaitsAPut(t *testing.T) {
	owner, user := newPair(t)
	key := owner.register(owner.memory([]byte{1}, true), btl.Writable)
	l, k := user.peers[0].link, parseKey(&key)
	l.there.Putting.Store(k.id)
	returnsOnlyAfter(t, func() { owner.Deregister(key) }, func() bool { return !k.in(l.segment) }, func() { l.there.Putting.Store(0) })
}

func TestGetFailsIfItsRegionGoesMeanwhile(t *testing.T) {
	g := startSharedGet(t, true)
	g.owner.Poll()
	g.owner.Deregister(g.key)
	wantScope(t, g.user.outcome(sharedToken, nil), btl.ScopeOperation)

	g = startSharedGet(t, true)
	g.owner.close()
	wantScope(t, g.user.outcome(sharedToken, nil), btl.ScopePath)
}

func TestTransfersAllocateNothing(t *testing.T) {
	for _, inHeap := range []bool{true, false} {
		owner, user := newPair(t)
		region, buf := owner.memory(pattern(share.MinSize), inHeap), user.memory(pattern(share.MinSize), inHeap)
		var failed error
		allocations := testing.AllocsPerRun(200, func() {
			key, registered := owner.Register(region, btl.Readable|btl.Writable)
			started := user.Get(0, buf, key, 0, 0)
			owner.Poll()
			failed = errors.Join(failed, registered, user.outcome(0, started), user.put(0, buf, key, 0))
			owner.Deregister(key)
		})
		if allocations != 0 || failed != nil {
			t.Errorf("in heap %v: %v allocations a round, and error %v", inHeap, allocations, failed)
		}
	}
}

// The owner copies only from what it has registered as readable, whatever an
// invitation says.
func FuzzInvitation(f *testing.F) {
	f.Add(uint64(0), uint64(0), uint64(share.MinSize), int64(0))
	f.Add(uint64(0), uint64(1), uint64(share.MinSize), int64(0))
	f.Add(uint64(0), uint64(math.MaxUint64), uint64(share.MinSize), int64(0))
	f.Add(uint64(0), uint64(0), uint64(math.MaxUint64), int64(0))
	f.Add(uint64(0), uint64(0), uint64(share.MinSize), int64(math.MaxInt64))
	f.Add(uint64(1), uint64(0), uint64(share.MinSize), int64(0))
	f.Fuzz(func(t *testing.T, index, offset, size uint64, heapOffset int64) {
		owner, user := newPair(t, cmaOff)
		const secret = 0xff
		memory := owner.memory(append(make([]byte, share.MinSize), bytes.Repeat([]byte{secret}, share.MinSize)...), true)
		keys := []btl.Key{owner.register(memory[:share.MinSize], btl.Readable), owner.register(memory[share.MinSize:], btl.Writable)}
		buf, l := user.memory(make([]byte, 2*share.MinSize), true), user.peers[0].link

		leader := share.Lead(share.MinSize)
		leader.Invite(&l.here.Claims, 1)
		v := invitation{parseKey(&keys[index%2]), offset, size, location{0, heapOffset}, 1, false}
		record := v.encode()
		l.out.Write(helpRecord, record[:], nil)
		owner.Poll()
		if bytes.IndexByte(buf, secret) >= 0 || leader.Helped() {
			t.Errorf("%+v leaked memory, or left a piece claimed", v)
		}
	})
}
