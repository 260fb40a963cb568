package datagram

import (
	"bytes"
	"math"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

const limit = btl.MinPayloadLimit

var (
	sender   = name{math.MaxInt32, 1 << 31, 3}
	receiver = name{70000, 2, btl.MaxRails - 1}
	note     = &btl.Frame{Header: []byte("header"), Payload: []byte("payload")}
)

func sealerOf(t testing.TB, key byte, self, peer name) *Sealer {
	s, err := NewSealer(&btl.Config{Rank: int(self.rank), Incarnation: self.incarnation, Key: [32]byte{31: key}}, int(self.rail), limit)
	if err == nil {
		err = s.Add(btl.Peer{Rank: int(peer.rank), Incarnation: peer.incarnation}, int(peer.rail))
	}
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func sealed(t testing.TB, key byte, from, to name, f *btl.Frame) []byte {
	const before = "kept"
	b, err := sealerOf(t, key, from, to).Seal([]byte(before), int(to.rank), f)
	if err != nil || !bytes.HasPrefix(b, []byte(before)) {
		t.Fatalf("sealed %q, %v", b, err)
	}
	return b[len(before):]
}

func TestFramesComeOutAsTheyWentIn(t *testing.T) {
	largest := &btl.Frame{Header: bytes.Repeat([]byte{1}, btl.MaxHeader), Payload: bytes.Repeat([]byte{2}, limit)}
	for _, f := range []*btl.Frame{{Header: []byte{0}}, note, largest} {
		b := sealed(t, 1, sender, receiver, f)
		from, header, payload, err := sealerOf(t, 1, receiver, sender).Open(b)
		if from != int(sender.rank) || !bytes.Equal(header, f.Header) || !bytes.Equal(payload, f.Payload) || err != nil {
			t.Errorf("from rank %d came %q and %q, %v", from, header, payload, err)
		}
		if f == largest && len(b) != limit+Overhead {
			t.Errorf("the largest datagram has %d bytes", len(b))
		}
	}
}

func TestTheKeyAndEachPartOfBothNamesAreChecked(t *testing.T) {
	s := sealerOf(t, 1, receiver, sender)
	wantRefused := func(b []byte, want string) {
		t.Helper()
		if _, _, _, err := s.Open(b); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%x gave %v, want %q", b, err, want)
		}
	}
	others := func(n name) []name {
		return []name{{n.rank - 1, n.incarnation, n.rail}, {n.rank, n.incarnation - 1, n.rail}, {n.rank, n.incarnation + 1, n.rail}, {n.rank, n.incarnation, 0}}
	}
	for _, from := range others(sender) {
		wantRefused(sealed(t, 1, from, receiver, note), "has not been added")
	}
	for _, to := range others(receiver) {
		wantRefused(sealed(t, 1, sender, to, note), "but this is")
	}
	wantRefused(sealed(t, 1, receiver, sender, note), "but this is") // It is our own, sent back.
	wantRefused(sealed(t, 2, sender, receiver, note), "key")
	good := sealed(t, 1, sender, receiver, note)
	for i := range good {
		changed := bytes.Clone(good)
		changed[i] ^= 1
		wantRefused(changed, "key")
		wantRefused(good[:i], "key")
	}
	s.Remove(int(sender.rank))
	wantRefused(good, "has not been added")
}

func TestBadArgumentsAreErrors(t *testing.T) {
	s := sealerOf(t, 1, sender, receiver)
	for _, f := range []*btl.Frame{{}, {Header: make([]byte, btl.MaxHeader+1)}, {Header: []byte{1}, Payload: make([]byte, limit+1)}} {
		if _, err := s.Seal(nil, int(receiver.rank), f); err == nil || btl.ScopeOf(err) != btl.ScopeOperation {
			t.Errorf("a frame of %d and %d bytes gave %v", len(f.Header), len(f.Payload), err)
		}
	}
	if _, err := s.Seal(nil, 0, note); err == nil {
		t.Error("a frame was sealed for a rank that has not been added")
	}
	for _, bad := range [][2]int{{-1, 0}, {math.MaxInt32 + 1, 0}, {0, -1}, {0, btl.MaxRails}} {
		if _, err := NewSealer(&btl.Config{Rank: bad[0]}, bad[1], limit); err == nil || s.Add(btl.Peer{Rank: bad[0]}, bad[1]) == nil {
			t.Errorf("rank %d, rail %d was taken", bad[0], bad[1])
		}
	}
	for job, maxPayload := range map[*btl.Config]int{nil: limit, {Rank: 1}: limit - 1, {Rank: 2}: btl.MaxPayloadLimit + 1} {
		if _, err := NewSealer(job, 0, maxPayload); err == nil {
			t.Errorf("the job %v and the limit %d were taken", job, maxPayload)
		}
	}
}

// FuzzOpen tags its input, to get past the key as a faulty peer would.
func FuzzOpen(f *testing.F) {
	s := sealerOf(f, 1, receiver, sender)
	for _, lengths := range [][2]int{{6, 13}, {0, 5}, {6, 5}, {btl.MaxHeader + 1, limit}, {1, limit + 2}} {
		f.Add(append([]byte{byte(lengths[0])}, make([]byte, lengths[1])...))
	}
	f.Fuzz(func(t *testing.T, rest []byte) {
		b := append(receiver.append(sender.append(nil)), rest...)
		tag := s.tag(b)
		_, header, payload, err := s.Open(append(b, tag[:]...))
		if err == nil && (len(header) == 0 || len(header) > btl.MaxHeader || len(payload) > limit || 1+len(header)+len(payload) != len(rest)) {
			t.Errorf("accepted %d bytes of header and %d of payload", len(header), len(payload))
		}
	})
}
