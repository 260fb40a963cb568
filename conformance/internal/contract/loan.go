package contract

import (
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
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

// A returned buffer is poisoned, and a write to it breaks a rule.
type returned struct {
	buf  []byte
	rule string
}

// lend records a loan under the chosen token, or under a fresh one if that is nil.
func (e *end) lend(chosen *btl.Token, buf []byte, seed int) btl.Token {
	e.r.tokens++
	token := e.r.tokens<<40 | e.r.tokens // a module must keep all 64 bits
	if chosen != nil {
		token = *chosen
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

// handedBack ends a loan for Sink.Done.
func (e *end) handedBack(token btl.Token, err error) {
	l := e.loans[token]
	if l == nil {
		e.r.breach(rule.Loans, "rank %d: Sink.Done(%#x) for a buffer that was not lent, or was already handed back", e.rank, uint64(token))
		return
	}
	if l.done != nil {
		l.done(err)
	}
	for _, b := range e.takeBack(token) {
		e.r.returned = append(e.r.returned, returned{b.buf, rule.Untouched})
	}
}

// notLent ends a loan that, by the rule, the module's answer says it never took.
func (e *end) notLent(token btl.Token, by string) {
	if e.loans[token] == nil {
		e.r.breach(by, "rank %d: Sink.Done(%#x) for a buffer that the call's result says was not lent", e.rank, uint64(token))
		return
	}
	e.takeBack(token)
}

// takeBack counts one buffer as back. If it is the token's last, it poisons them
// all, and returns them.
func (e *end) takeBack(token btl.Token) []lent {
	l := e.loans[token]
	l.out--
	if l.out > 0 {
		return nil
	}
	delete(e.loans, token)
	for _, b := range l.buffers {
		if b.seed != writable {
			if diff := check.PatternDiff(b.seed, b.buf); diff != "" {
				e.r.breach(rule.ReadOnly, "rank %d: the module changed a buffer that it may only read, %s", e.rank, diff)
			}
		}
		check.Spoil(b.buf)
	}
	return l.buffers
}
