package wrap

import (
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// listed marks the tokens that are looked up in loans.
const listed btl.Token = 1 << 63

// loans says whose buffer the inner module hands back with each token.
//
// Invariant: a token without the bit listed is the caller's own, and costs nothing. Any other
// names one entry, until it is settled. The caller may use any token, so one that has the bit
// gets an entry too, as those of a wrapper around this one do.
type loans struct {
	mu   sync.Mutex // an event-driven module hands back from any goroutine
	last btl.Token
	out  map[btl.Token]loan
}

// A loan is of a changed payload, or else of the caller's buffer under the caller's token.
type loan struct {
	buffer *Buffer
	token  btl.Token
}

// passOn returns the token under which to lend a buffer of the caller's to the inner module.
func (l *loans) passOn(token btl.Token) btl.Token {
	if token&listed == 0 {
		return token
	}
	return l.add(loan{token: token})
}

// lend returns the token under which to lend a changed payload.
func (l *loans) lend(b *Buffer) btl.Token { return l.add(loan{buffer: b}) }

func (l *loans) add(entry loan) btl.Token {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.out == nil {
		l.out = make(map[btl.Token]loan)
	}
	l.last++
	l.out[l.last|listed] = entry
	return l.last | listed
}

// settle ends a loan that has been handed back, or that the inner module did not take.
func (l *loans) settle(token btl.Token) (entry loan, known bool) {
	if token&listed == 0 {
		return loan{token: token}, true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	entry, known = l.out[token]
	delete(l.out, token)
	return entry, known
}
