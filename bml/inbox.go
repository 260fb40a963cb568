package bml

import (
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// inboxLimit is the backlog, in bytes, at which Sink.Frame blocks.
const inboxLimit = 8 << 20

// letterCost is what a letter counts for, besides its bytes.
const letterCost = 80

// An inbox queues what event-driven modules say, until the manager is polled.
// So they may call their sink from any goroutine, and never meet the owner's
// lock.
type inbox struct {
	waiting atomic.Bool // filling is not empty
	wake    func()

	mu            sync.Mutex
	room          sync.Cond
	filling       batch
	armed, closed bool

	spare batch // used only by deliver
}

type batch struct {
	letters []letter
	bytes   []byte // the headers and payloads of the frames, in order
}

type letterKind uint8

const (
	frameLetter letterKind = iota
	doneLetter
	roomLetter
	failLetter
)

// A letter is one call to a sink.
type letter struct {
	rail            *rail
	kind            letterKind
	rank            int
	header, payload int // lengths
	token           btl.Token
	err             error
}

func (in *inbox) init(wake func()) {
	in.wake = wake
	in.room.L = &in.mu
}

func (in *inbox) post(l letter, header, payload []byte) {
	in.mu.Lock()
	b := &in.filling
	for l.kind == frameLetter && !in.closed && len(b.bytes)+letterCost*len(b.letters) > inboxLimit {
		in.room.Wait()
	}
	if !in.closed {
		b.letters = append(b.letters, l)
		b.bytes = append(append(b.bytes, header...), payload...)
		in.waiting.Store(true)
	}
	armed := in.armed
	in.armed = false
	in.mu.Unlock()
	if armed {
		in.wake()
	}
}

func (in *inbox) deliver() {
	in.mu.Lock()
	b := in.filling
	in.filling = in.spare
	in.waiting.Store(false)
	in.mu.Unlock()
	in.room.Broadcast()

	rest := b.bytes
	for _, l := range b.letters {
		switch l.kind {
		case frameLetter:
			l.rail.Frame(l.rank, rest[:l.header], rest[l.header:][:l.payload])
			rest = rest[l.header+l.payload:]
		case doneLetter:
			l.rail.Done(l.token, l.err)
		case roomLetter:
			l.rail.Room(l.rank)
		case failLetter:
			l.rail.Fail(l.rank, l.err)
		}
	}
	in.spare = batch{b.letters[:0], b.bytes[:0]}
}

func (in *inbox) arm() (busy bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = len(in.filling.letters) == 0
	return !in.armed
}

// forget keeps what is queued about a removed rank from being taken for news
// of its next incarnation.
func (in *inbox) forget(rank int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i := range in.filling.letters {
		if l := &in.filling.letters[i]; l.rank == rank {
			l.rank = -1
		}
	}
}

func (in *inbox) close() {
	in.mu.Lock()
	in.closed = true
	in.filling = batch{}
	in.waiting.Store(false)
	in.mu.Unlock()
	in.room.Broadcast()
}

// A queuedSink is the sink of an event-driven module.
type queuedSink struct{ *rail }

func (s queuedSink) Frame(from int, header, payload []byte) {
	s.m.inbox.post(letter{rail: s.rail, rank: from, header: len(header), payload: len(payload)}, header, payload)
}

// Placing is not for event-driven modules, whose reads cannot be fenced.
func (queuedSink) Place(int, []byte, int) []byte { return nil }
func (queuedSink) Placing(int, []byte, int, int) {}
func (queuedSink) Placed(int, []byte, int)       {}

func (s queuedSink) Done(token btl.Token, err error) {
	s.m.inbox.post(letter{rail: s.rail, kind: doneLetter, token: token, err: err}, nil, nil)
}

func (s queuedSink) Room(rank int) {
	s.m.inbox.post(letter{rail: s.rail, kind: roomLetter, rank: rank}, nil, nil)
}

func (s queuedSink) Fail(rank int, err error) {
	s.m.inbox.post(letter{rail: s.rail, kind: failLetter, rank: rank, err: err}, nil, nil)
}
