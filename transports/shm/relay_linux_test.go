package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A relayedGet is a Get that the user has asked the owner to relay.
type relayedGet struct {
	owner, user  *rank
	key          btl.Key
	content, buf []byte
}

const relayedToken, relayedOffset = 7, 100

func startRelayedGet(t *testing.T) relayedGet {
	owner, user := newPair(t)
	user.needCMA()
	region := pattern(relayedOffset + 20*maxPayload + 1)
	g := relayedGet{owner, user, owner.register(region, btl.Readable), region[relayedOffset:], make([]byte, len(region)-relayedOffset)}
	if err := user.Get(0, g.buf, g.key, relayedOffset, relayedToken); err != nil {
		t.Fatal(err)
	}
	g.bePatient()
	return g
}

// bePatient keeps the user waiting until the next piece comes.
func (g relayedGet) bePatient() { g.user.peers[0].transfers.relay.heardAt = time.Now().Add(time.Hour) }

// relay has the owner send a piece, and the user take it.
func (g relayedGet) relay() {
	g.owner.Poll()
	g.user.receive(g.user.peers[0].link, pollBatch)
}

func TestARelayedGetNeedsNoCopyOfTheUsersOwn(t *testing.T) {
	g := startRelayedGet(t)
	g.user.peers[0].link.remote.noRead = errors.New("the test forbids it")
	for range len(g.buf)/maxPayload + 1 {
		g.relay()
	}
	if err := g.user.outcome(relayedToken, nil); err != nil || !bytes.Equal(g.buf, g.content) {
		t.Errorf("wrong bytes, or error %v", err)
	}
}

func TestTheUserFinishesARelayWhoseOwnerFallsSilentAndDropsLatePieces(t *testing.T) {
	g := startRelayedGet(t)
	g.relay()
	g.relay()
	if err := g.user.outcome(relayedToken, nil); err != nil || !bytes.Equal(g.buf, g.content) {
		t.Fatalf("wrong bytes, or error %v", err)
	}
	clear(g.buf)
	l := g.owner.peers[1].link
	g.owner.outbox.writePooled(l, relayedRecord, binary.NativeEndian.AppendUint32(nil, 1), g.content[:maxPayload])
	g.relay()
	if !bytes.Equal(g.buf, make([]byte, len(g.buf))) || len(g.user.failures) > 0 {
		t.Errorf("a late piece was stored, or failed the path: %v", g.user.failures)
	}
}

func TestAnOwnerWhoseUserHasStoppedCanSleep(t *testing.T) {
	g := startRelayedGet(t)
	for g.owner.Poll() {
	}
	if g.owner.Arm() {
		t.Error("the owner stays busy for a relay that has no room")
	}
}

func TestARelayFailsIfItsRegionGoesMeanwhile(t *testing.T) {
	g := startRelayedGet(t)
	g.relay()
	g.owner.Deregister(g.key)
	g.relay()
	wantScope(t, g.user.outcome(relayedToken, nil), btl.ScopeOperation)
}

func TestResetEndsARelayAtOnce(t *testing.T) {
	g := startRelayedGet(t)
	g.user.Reset(0)
	g.relay()
	if !g.user.isDone(relayedToken) || !bytes.Equal(g.buf, make([]byte, len(g.buf))) {
		t.Error("the buffer is still lent, or was written after Reset")
	}
}

func TestAPieceBeyondTheEndOfItsGetFailsThePath(t *testing.T) {
	g := startRelayedGet(t)
	r := &g.user.peers[0].transfers.relay
	r.rest = r.rest[:1]
	g.owner.outbox.writePooled(g.owner.peers[1].link, relayedRecord, binary.NativeEndian.AppendUint32(nil, 1), make([]byte, 2))
	g.user.receive(g.user.peers[0].link, pollBatch)
	if err := g.user.failure(); !errors.Is(err, errCorrupt) {
		t.Errorf("the path failed with %v", err)
	}
}

func TestOnlyAMiddlingGetOutsideTheHeapOfAWakefulOwnerIsRelayed(t *testing.T) {
	_, user := newPair(t)
	l, outsideHeap := user.peers[0].link, location{heapOffset: -1}
	for size, want := range map[int]bool{minRelay - 1: false, minRelay: true, maxRelay: true, maxRelay + 1: false} {
		if got := l.wantsRelay(size, outsideHeap); got != want {
			t.Errorf("%d bytes: relayed is %t", size, got)
		}
	}
	if l.wantsRelay(maxRelay, location{}) {
		t.Error("a Get from the heap is relayed")
	}
	l.owner.Nap.Store(1)
	if l.wantsRelay(maxRelay, outsideHeap) {
		t.Error("an owner that sleeps is asked to relay")
	}
}
