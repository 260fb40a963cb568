package contract

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A loan is the buffers lent under one token. They are poisoned when the last
// is handed back, so that a later read shows at the peer, and a later write
// when the rig closes. Everything here is called under r.mu.
type loan struct {
	out     int
	buffers []lent
	// done, if set, sees the outcome of a Get or a Put as it is reported.
	done func(error)
}

type lent struct {
	buf  []byte
	seed int // of the pattern that the module must leave in buf, or writable
}

const writable = -1

// lend records a loan under token, or under a fresh one if that is 0.
func (e *end) lend(token btl.Token, buf []byte, seed int) btl.Token {
	if token == 0 {
		e.r.tokens++
		token = e.r.tokens<<40 | e.r.tokens // a module must keep all 64 bits
	}
	l := e.loans[token]
	if l == nil {
		l = new(loan)
		e.loans[token] = l
	}
	l.out++
	l.buffers = append(l.buffers, lent{buf, seed})
	return token
}

// takeBack ends a loan, for Sink.Done or because the module did not borrow.
func (e *end) takeBack(token btl.Token, byDone bool, err error) {
	l := e.loans[token]
	if l == nil {
		e.r.t.Errorf("rank %d: Sink.Done(%#x) for a buffer that was not lent, or was already handed back", e.rank, uint64(token))
		return
	}
	if l.done != nil {
		l.done(err)
	}
	l.out--
	if l.out > 0 {
		return
	}
	delete(e.loans, token)
	for _, b := range l.buffers {
		if b.seed != writable {
			if diff := check.PatternDiff(b.seed, b.buf); diff != "" {
				e.r.t.Errorf("rank %d: the module changed a buffer that it may only read, %s", e.rank, diff)
			}
		}
		check.Spoil(b.buf)
		if byDone {
			e.r.returned = append(e.r.returned, b.buf)
		}
	}
}
