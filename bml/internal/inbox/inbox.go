// Package inbox queues the calls that event-driven modules make to their sinks, until the
// rail manager is polled. So such a module may call its sink from any goroutine, and never
// meets the lock of the layer above.
package inbox

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// Limit is the backlog, in bytes, beyond which Sink.Frame blocks. No other call does,
	// so a module can always hand back a buffer or report a failure.
	Limit = 8 << 20
	// callCost is what a call counts for in the backlog, besides the bytes of its frame.
	callCost = 80
)

// An Inbox delivers calls in the order in which they were made. Its sinks may be called from
// any goroutine. Calls to its own methods must not overlap.
type Inbox struct {
	waiting atomic.Bool // filling is not empty
	wake    func()

	mu      sync.Mutex
	room    sync.Cond
	filling batch
	armed   bool
	closed  bool

	spare batch // the storage of the last batch that was delivered
}

type batch struct {
	calls []call
	bytes []byte // the headers and payloads of the frames, in order
}

func (b *batch) size() int { return len(b.bytes) + callCost*len(b.calls) }

// A method is one of the methods of btl.Sink that are queued.
type method uint8

const (
	methodFrame method = iota
	methodDone
	methodRoom
	methodFail
)

// A call is one call to a sink, with its arguments.
type call struct {
	target                  btl.Sink
	method                  method
	rank                    int
	headerSize, payloadSize int
	token                   btl.Token
	err                     error
}

// Init prepares the inbox. It calls wake for the first call that is queued after Arm.
func (in *Inbox) Init(wake func()) {
	in.wake = wake
	in.room.L = &in.mu
}

// Sink returns a sink whose calls reach target in Deliver. Wake and Refused are not
// queued, since any goroutine may call them.
func (in *Inbox) Sink(target btl.Sink) btl.Sink { return &sink{target, in} }

func (in *Inbox) post(c call, header, payload []byte) {
	in.mu.Lock()
	b := &in.filling
	for c.method == methodFrame && !in.closed && b.size() > Limit {
		in.room.Wait()
	}
	if !in.closed {
		b.calls = append(b.calls, c)
		b.bytes = append(b.bytes, header...)
		b.bytes = append(b.bytes, payload...)
		in.waiting.Store(true)
	}
	armed := in.armed
	in.armed = false
	in.mu.Unlock()
	if armed {
		in.wake()
	}
}

// Waiting reports whether any call is queued. It takes no lock.
func (in *Inbox) Waiting() bool { return in.waiting.Load() }

// Deliver makes the queued calls.
func (in *Inbox) Deliver() {
	in.mu.Lock()
	b := in.filling
	in.filling = in.spare
	in.waiting.Store(false)
	in.mu.Unlock()
	in.room.Broadcast()

	rest := b.bytes
	for _, c := range b.calls {
		switch c.method {
		case methodFrame:
			c.target.Frame(c.rank, rest[:c.headerSize], rest[c.headerSize:][:c.payloadSize])
			rest = rest[c.headerSize+c.payloadSize:]
		case methodDone:
			c.target.Done(c.token, c.err)
		case methodRoom:
			c.target.Room(c.rank)
		case methodFail:
			c.target.Fail(c.rank, c.err)
		}
	}
	in.spare = batch{b.calls[:0], b.bytes[:0]}
}

// Arm reports whether any call is queued. If none is, the next one calls wake.
func (in *Inbox) Arm() (busy bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.armed = len(in.filling.calls) == 0
	return !in.armed
}

// Forget changes the rank to -1 in the queued calls about a rank that has been removed.
// They might otherwise be taken for news of its next incarnation.
func (in *Inbox) Forget(rank int) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for i := range in.filling.calls {
		if c := &in.filling.calls[i]; c.rank == rank {
			c.rank = -1
		}
	}
}

// Close drops the queued calls and all later ones, and releases any that are blocked.
func (in *Inbox) Close() {
	in.mu.Lock()
	in.closed = true
	in.filling = batch{}
	in.waiting.Store(false)
	in.mu.Unlock()
	in.room.Broadcast()
}

type sink struct {
	btl.Sink // the target
	inbox    *Inbox
}

func (s *sink) Frame(from int, header, payload []byte) {
	s.inbox.post(call{target: s.Sink, method: methodFrame, rank: from, headerSize: len(header), payloadSize: len(payload)}, header, payload)
}

// Place gives no place, because nothing could stop the module's goroutine from writing
// there after the receive has ended.
func (*sink) Place(int, []byte, int) []byte { return nil }
func (*sink) Placing(int, []byte, int, int) {}
func (*sink) Placed(int, []byte, int)       {}

func (s *sink) Done(token btl.Token, err error) {
	s.inbox.post(call{target: s.Sink, method: methodDone, token: token, err: err}, nil, nil)
}

func (s *sink) Room(rank int) {
	s.inbox.post(call{target: s.Sink, method: methodRoom, rank: rank}, nil, nil)
}

func (s *sink) Fail(rank int, err error) {
	s.inbox.post(call{target: s.Sink, method: methodFail, rank: rank, err: err}, nil, nil)
}
