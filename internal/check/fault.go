package check

import (
	"errors"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

var errInjected error = &btl.Error{Scope: btl.ScopeModule, Err: errors.New("railyard check has made it fail on purpose")}

// A fault says when a gate is to fail. The zero value never does.
type fault struct {
	armed  atomic.Bool
	left   atomic.Int64 // the bytes that may still move
	struck atomic.Bool
	cut    atomic.Pointer[cutGet]
}

// arm has the rail fail once it has moved some more bytes, in either direction.
func (f *fault) arm(after int) {
	f.left.Store(int64(after))
	f.armed.Store(true)
}

// reached counts bytes, and reports true, once, if they are the last that may move.
func (f *fault) reached(size int) bool {
	return f.armed.Load() && f.left.Add(-int64(size)) <= 0 && f.armed.CompareAndSwap(true, false)
}

// The tokens of the two parts of a cutGet.
const (
	headToken btl.Token = math.MaxUint64 - iota
	restToken
)

// A cutGet is a Get in the middle of which the rail fails. One Get may be a whole message, and
// shows no progress. So the module is given two in its place: the rail fails when the head has
// arrived, with the rest under way. The last bytes are in neither, and must come another way.
// Nor do later Gets reach the module. They wait, and fail with this one.
type cutGet struct {
	rank int

	mu     sync.Mutex
	parts  int         // that the module has not handed back
	tokens []btl.Token // the stack's
}

// hold takes a later Get, unless the cut one has failed already.
func (c *cutGet) hold(token btl.Token) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.parts == 0 {
		return errInjected
	}
	c.tokens = append(c.tokens, token)
	return nil
}

// handBack counts one part. After the last it returns the Gets that are to fail.
func (c *cutGet) handBack() []btl.Token {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parts--
	if c.parts > 0 {
		return nil
	}
	return c.tokens
}

func (g *gate) getAndStrike(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	head := min(len(buf)+int(g.fault.left.Load()), len(buf)/2)
	rest := (len(buf) - head) / 2
	if head <= 0 || rest == 0 {
		g.strike(rank)
		return errInjected
	}
	cut := &cutGet{rank: rank, parts: 2, tokens: []btl.Token{token}}
	g.fault.cut.Store(cut)
	if g.memory.Get(rank, buf[:head], key, offset, headToken) != nil {
		g.partDone(cut, headToken)
	}
	if g.memory.Get(rank, buf[head:head+rest], key, offset+int64(head), restToken) != nil {
		g.partDone(cut, restToken)
	}
	return nil
}

// partDone hears that the module has handed back one part of a Get that was cut.
func (g *gate) partDone(cut *cutGet, part btl.Token) {
	if part == headToken {
		g.strike(cut.rank)
	}
	for _, token := range cut.handBack() {
		g.sink.Done(token, errInjected)
	}
}

// A pause measures the longest time in which no data arrives, from a rail's failure until
// another has taken over. It is safe for use by many goroutines.
type pause struct {
	timing atomic.Bool // it spares every other frame the lock

	mu      sync.Mutex
	last    time.Time
	longest time.Duration
}

func (p *pause) begin() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.last = time.Now()
	p.timing.Store(true)
}

// moved hears that data is arriving, on a standby or still on the rail that has failed.
func (p *pause) moved(onStandby bool) {
	if !p.timing.Load() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	p.longest = max(p.longest, now.Sub(p.last))
	p.last = now
	if onStandby {
		p.timing.Store(false)
	}
}

func (p *pause) length() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.longest
}
