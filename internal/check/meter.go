package check

import (
	"sync"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// A meter counts what one rail has moved for this rank, and keeps the errors that the stack
// would make up for in silence. It is safe for use by many goroutines.
type meter struct {
	framed atomic.Int64 // the bytes of the frames that have arrived

	mu       sync.Mutex
	remote   int64             // the bytes of the Gets and Puts that have succeeded
	underWay map[btl.Token]int // the bytes of the others
	refusal  string
	failure  string
}

// A reading is what a meter has found so far.
type reading struct {
	Framed, Remote int64
	// Refusal is the first error of one operation, and Failure the first of a path or the module.
	Refusal, Failure string
}

func (m *meter) read() reading {
	m.mu.Lock()
	defer m.mu.Unlock()
	return reading{Framed: m.framed.Load(), Remote: m.remote, Refusal: m.refusal, Failure: m.failure}
}

// access accounts for the Get or the Put that start begins. Its end may come before start returns.
func (m *meter) access(token btl.Token, size int, start func() error) error {
	m.mu.Lock()
	if m.underWay == nil {
		m.underWay = make(map[btl.Token]int)
	}
	m.underWay[token] += size
	m.mu.Unlock()
	err := start()
	if err != nil {
		m.done(token, err)
	}
	return err
}

// done hears of the end of any loan, and ignores those of frames.
func (m *meter) done(token btl.Token, err error) {
	m.mu.Lock()
	size, isAccess := m.underWay[token]
	delete(m.underWay, token)
	if err == nil {
		m.remote += int64(size)
	}
	m.mu.Unlock()
	if isAccess {
		m.erred(err)
	}
}

// erred notes an error of the module's, unless it is nil.
func (m *meter) erred(err error) {
	if err == nil {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	first := &m.failure
	if btl.ScopeOf(err) == btl.ScopeOperation {
		first = &m.refusal
	}
	if *first == "" {
		*first = err.Error()
	}
}
