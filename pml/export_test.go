package pml

import (
	"testing"
)

// LooksUntilFailure waits as WaitAllOrError does, and counts its looks at a request.
func LooksUntilFailure(t *testing.T, reqs []Request) (looks int) {
	t.Helper()
	at := func(i int) Request {
		looks++
		return reqs[i]
	}
	_, err := requestSet{len(reqs), at}.choose(t.Context(), firstFailure)
	if err != nil {
		t.Error(err)
	}
	return looks
}

// HasSleeper reports whether a goroutine is parked.
func HasSleeper(e *Engine) bool {
	e.lock()
	defer e.unlock()
	return len(e.waiters.parked) > 0
}
