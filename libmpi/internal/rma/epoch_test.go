package rma

import (
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/libmpi/internal/abi"
	"github.com/railyard-mpi/railyard/libmpi/internal/fault"
)

func errorOf[T any](_ T, err error) error { return err }

var transitions = map[string]func(*epochs) error{
	"fence":     func(e *epochs) error { return e.fence(true) },
	"lastFence": func(e *epochs) error { return e.fence(false) },
	"free":      (*epochs).free,
	"use1":      func(e *epochs) error { return e.use(1) },
	"use2":      func(e *epochs) error { return e.use(2) },
	"start1":    func(e *epochs) error { return e.start([]int{1}) },
	"complete":  func(e *epochs) error { return errorOf(e.complete()) },
	"post":      (*epochs).post,
	"wait": func(e *epochs) error {
		defer e.unpost()
		return e.checkPosted()
	},
	"lock1":     func(e *epochs) error { return e.lock(1, true) },
	"lock2":     func(e *epochs) error { return e.lock(2, true) },
	"unlock1":   func(e *epochs) error { return errorOf(e.unlock(1)) },
	"unlock2":   func(e *epochs) error { return errorOf(e.unlock(2)) },
	"lockAll":   func(e *epochs) error { return e.lockAll(true) },
	"unlockAll": func(e *epochs) error { return errorOf(e.unlockAll()) },
	"flush1":    func(e *epochs) error { return e.flush(1) },
	"flushAll":  func(e *epochs) error { return e.flush(everyRank) },
}

// In each story a transition that starts with ! must be refused, and must change nothing.
func TestEpochs(t *testing.T) {
	for _, story := range []string{
		"!use1 !complete !wait !unlock1 !unlockAll !flush1 !flushAll free",
		"fence use1 use2 !flush1 !lock1 !lockAll !start1 fence use1 lastFence !use1 free",
		"fence lock1 use1 unlock1 !use1",
		"fence start1 complete !use1",
		"start1 use1 !use2 !start1 !lock1 !lockAll !fence !flush1 !unlock1 !free complete !complete !use1",
		"post !post !fence !free start1 complete lock1 unlock1 wait !wait free",
		"lock1 !lock1 !use2 lock2 use2 flush1 unlock1 !flush1 flushAll !use1 !fence !start1 !lockAll !free unlock2 free",
		"lockAll !lockAll !lock1 !unlock1 use1 use2 flush1 flushAll !fence !free unlockAll !use1",
	} {
		var e epochs
		for i, word := range strings.Fields(story) {
			name, refused := strings.CutPrefix(word, "!")
			want := abi.SUCCESS
			if refused {
				want = abi.ERR_RMA_SYNC
			}
			if err := transitions[name](&e); fault.Class(err) != want {
				t.Errorf("%s: step %d, %s, gave %v", story, i, word, err)
			}
		}
	}
}
