package faulty

import (
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// ownCopy is the token of every copy. It names no loan of the stack's.
const ownCopy btl.Token = 0

// A sink hides from the stack the loans of the module's own copies. The stack
// may use any token, so the inner module is given others.
type sink struct {
	btl.Sink

	mu    sync.Mutex
	last  btl.Token
	loans map[btl.Token]btl.Token // the stack's token, under the inner module's
}

func (s *sink) lend(outer btl.Token) (inner btl.Token) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	s.loans[s.last] = outer
	return s.last
}

func (s *sink) settle(inner btl.Token) (outer btl.Token, lent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	outer, lent = s.loans[inner]
	delete(s.loans, inner)
	return outer, lent
}

func (s *sink) Done(token btl.Token, err error) {
	if outer, lent := s.settle(token); lent {
		s.Sink.Done(outer, err)
	}
}
