// Package datagram puts frames into datagrams that prove the job's key, for a transport
// that has no connections to shake hands on.
//
// A datagram names the rank, the incarnation and the rail of its sender and of its
// receiver, and ends in an HMAC-SHA256 of all its bytes, cut to 128 bits. So a [Sealer]
// opens only what a peer that it has been given sealed for it, as btl.Module.AddPeers
// demands.
//
// Nothing is encrypted, so a rail that relies on this alone is not Confidential. A datagram
// that someone records and sends again opens again. That is a repeat, which only a
// BestEffort rail may hand up.
package datagram

import (
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// A datagram is the sender's name, the receiver's name, the length of the header in one
// byte, the header, the payload, and the tag.
const (
	nameSize   = 9
	prefixSize = 2*nameSize + 1
	tagSize    = 16
)

// Overhead is the most by which a datagram is longer than its frame's payload.
const Overhead = prefixSize + btl.MaxHeader + tagSize

// label keeps this use of the key apart from the handshake's, and this layout from any other.
const label = "railyard datagram 1"

var errKey = errors.New("a datagram without the job's key")

// A Sealer seals the frames that one module sends, and opens those that it receives. It is
// safe for concurrent use.
type Sealer struct {
	self       name
	maxPayload int
	taggers    sync.Pool

	mu    sync.RWMutex
	peers map[int]name
}

// NewSealer returns the sealer of one module of the rank that job describes. rail is the
// module's index among those that Open returns, and maxPayload is its Info.MaxPayload.
func NewSealer(job *btl.Config, rail, maxPayload int) (*Sealer, error) {
	if job == nil {
		return nil, errors.New("datagram: a sealer needs the job's Config")
	}
	if maxPayload < btl.MinPayloadLimit || maxPayload > btl.MaxPayloadLimit {
		return nil, fmt.Errorf("datagram: the payload limit is %d, but must be from %d to %d", maxPayload, btl.MinPayloadLimit, btl.MaxPayloadLimit)
	}
	self, err := nameOf(job.Rank, job.Incarnation, rail)
	if err != nil {
		return nil, err
	}
	derived := hmac.New(sha256.New, job.Key[:])
	derived.Write([]byte(label))
	key := derived.Sum(nil)
	s := &Sealer{self: self, maxPayload: maxPayload, peers: make(map[int]name)}
	s.taggers.New = func() any { return &tagger{mac: hmac.New(sha256.New, key)} }
	return s, nil
}

// Add pairs the module with a peer's, whose index among the peer's cards is rail. It takes
// the place of any other incarnation of that rank.
func (s *Sealer) Add(peer btl.Peer, rail int) error {
	n, err := nameOf(peer.Rank, peer.Incarnation, rail)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.peers[peer.Rank] = n
	return nil
}

// Remove forgets a peer. Nothing is sealed for it, or opened from it, until it is added again.
func (s *Sealer) Remove(rank int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.peers, rank)
}

func (s *Sealer) peer(rank int) (name, bool) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	n, ok := s.peers[rank]
	return n, ok
}

// Seal appends to dst a datagram that carries f to a peer. It fails if the peer has not been
// added, or the frame is outside the limits, with an error that Send can return as it is.
func (s *Sealer) Seal(dst []byte, rank int, f *btl.Frame) ([]byte, error) {
	to, ok := s.peer(rank)
	if !ok {
		return dst, fmt.Errorf("rank %d is not a peer that this rail reaches", rank)
	}
	if err := s.checkLengths(len(f.Header), len(f.Payload)); err != nil {
		return dst, &btl.Error{Scope: btl.ScopeOperation, Err: err}
	}
	start := len(dst)
	dst = slices.Grow(dst, prefixSize+len(f.Header)+len(f.Payload)+tagSize)
	dst = append(to.append(s.self.append(dst)), byte(len(f.Header)))
	dst = append(append(dst, f.Header...), f.Payload...)
	tag := s.tag(dst[start:])
	return append(dst, tag[:]...), nil
}

// Open checks a datagram, and returns its sender's rank and its frame, which lies in b.
// It believes nothing in b until the key is proved. An error is one for Sink.Refused.
func (s *Sealer) Open(b []byte) (from int, header, payload []byte, err error) {
	end := len(b) - tagSize
	if end < prefixSize {
		return 0, nil, nil, errKey
	}
	if tag := s.tag(b[:end]); !hmac.Equal(b[end:], tag[:]) {
		return 0, nil, nil, errKey
	}
	sender, receiver := parseName(b), parseName(b[nameSize:])
	if receiver != s.self {
		return 0, nil, nil, fmt.Errorf("a datagram from %v for %v, but this is %v", sender, receiver, s.self)
	}
	from = int(sender.rank)
	if added, ok := s.peer(from); !ok || added != sender {
		return 0, nil, nil, fmt.Errorf("a datagram from %v, which has not been added", sender)
	}
	size, frame := int(b[prefixSize-1]), b[prefixSize:end:end]
	if err := s.checkLengths(size, len(frame)-size); err != nil {
		return 0, nil, nil, fmt.Errorf("a datagram from %v: %w", sender, err)
	}
	return from, frame[:size:size], frame[size:], nil
}

func (s *Sealer) checkLengths(header, payload int) error {
	if header < 1 || header > btl.MaxHeader || payload < 0 || payload > s.maxPayload {
		return fmt.Errorf("a frame has %d bytes of header and %d of payload; the limits are 1 to %d, and %d", header, payload, btl.MaxHeader, s.maxPayload)
	}
	return nil
}

// A tagger is a MAC with room for its sum, so that a tag allocates nothing.
type tagger struct {
	mac hash.Hash
	sum [sha256.Size]byte
}

func (s *Sealer) tag(b []byte) [tagSize]byte {
	t := s.taggers.Get().(*tagger)
	defer s.taggers.Put(t)
	t.mac.Reset()
	t.mac.Write(b)
	return [tagSize]byte(t.mac.Sum(t.sum[:0]))
}
