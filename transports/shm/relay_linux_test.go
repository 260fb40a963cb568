package shm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/bulk"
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
	// The Get is begun by hand, since a build that cannot stream would never ask.
	p := user.peers[0]
	get := transfer{g.buf, parseKey(&g.key), relayedOffset, btl.Readable, relayedToken}
	at, err := get.key.resolve(p.link.segment, get.access, get.offset, len(get.buf))
	if err != nil {
		t.Fatal(err)
	}
	p.transfers.push(get)
	p.transfers.begun, p.transfers.at, p.transfers.relay = true, at, p.link.askForRelay(&get)
	user.copying = append(user.copying, p)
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

func TestAGetIsRelayedIfTheOwnerStreamsAndNowAndThenToFindOut(t *testing.T) {
	if !bulk.CanStream {
		t.Skip("this build has no streaming copy")
	}
	_, user := newPair(t)
	l, outsideHeap := user.peers[0].link, location{heapOffset: -1}
	relayed := func(size int, from location) (n int) {
		for range relayTrial {
			if l.wantsRelay(size, from) {
				n++
			}
		}
		return n
	}
	near := relayed(maxRelay, outsideHeap)
	l.here.Streams.Store(1)
	far, long, mapped := relayed(maxRelay, outsideHeap), relayed(maxRelay+1, outsideHeap), relayed(maxRelay, location{})
	if near != 1 || far != relayTrial || long != 0 || mapped != 0 {
		t.Errorf("of %d Gets, %d are relayed when near, %d when far, %d when too long and %d from the heap", relayTrial, near, far, long, mapped)
	}
}
