//go:build !race

package ring

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/internal/bulk"
	"github.com/railyard-mpi/railyard/internal/testing/plainstore"
)

// The race detector's build has an atomic publish, so these tests are left out of it.

var publishStore = plainstore.Store{
	Plain:  "publish_amd64.go",
	Atomic: "publish_other.go",
	Users:  "github.com/railyard-mpi/railyard/transports/shm/...",
}

func TestCompilerKeepsEveryPublishInItsPlace(t *testing.T) { publishStore.CheckAMD64(t) }

func TestPublishIsOrderedOnARM64(t *testing.T) { publishStore.CheckARM64(t) }

func TestFenceEndsInALockedInstruction(t *testing.T) {
	code := plainstore.Compile(t, "amd64", publishStore.Users, nil)["github.com/railyard-mpi/railyard/transports/shm/internal/ring.(*Writer).Fence"]
	dispatch := slices.IndexFunc(code, func(in plainstore.Instruction) bool { return strings.HasSuffix(in.Args, ".dispatchConvoy(SB)") })
	// An exchange with memory is always locked.
	locked := slices.IndexFunc(code, func(in plainstore.Instruction) bool { return in.Writes() && strings.HasPrefix(in.Op, "XCHG") })
	if dispatch < 0 || locked < dispatch {
		t.Errorf("Fence must call dispatch and then exchange a word of memory, but it is %v", code)
	}
}

// lockstep runs a writer and a reader at the same moment on two processors, round after round.
// When both have finished a round it calls check, which ends the test by returning false.
func lockstep(t *testing.T, write, read func(round int64), check func(round int64) bool) {
	const (
		enoughRounds = 100_000
		fewestRounds = 1000
		longest      = 500 * time.Millisecond // this ends the test where the two seldom run at once
	)
	var (
		begun, finished atomic.Int64
		over            atomic.Bool
	)
	ctx, cancel := context.WithTimeout(t.Context(), longest)
	defer cancel()
	writer := func() {
		defer over.Store(true)
		for round := int64(1); round <= enoughRounds && ctx.Err() == nil; round++ {
			begun.Store(round)
			// A delay that differs from round to round lets the two meet at every offset.
			for range round % 509 {
				over.Load()
			}
			write(round)
			for finished.Load() != round {
				over.Load()
			}
			if !check(round) {
				return
			}
		}
	}
	reader := func() {
		for round := int64(1); !over.Load(); {
			if begun.Load() == round {
				read(round)
				finished.Store(round)
				round++
			}
		}
	}
	plainstore.InParallel(t, writer, reader)
	if rounds := finished.Load(); rounds < fewestRounds && !t.Failed() {
		t.Skipf("the machine is too busy: only %d rounds have run", rounds)
	}
}

// The reader polls the cell while the writer fills it, and looks at the record at once.
func TestReaderNeverSeesARecordBeforeItsBytes(t *testing.T) {
	for _, c := range []struct {
		name            string
		header, payload int
		write           func(w *Writer, kind Kind, header, payload []byte) bool
	}{
		{"the usual record", usualHeader, wordSize, (*Writer).Write},
		{"one cell", 9, 40, (*Writer).Write},
		{"several cells", usualHeader, 600, (*Writer).Write},
		{"one that may stream", usualHeader, bulk.MinSize + 8, (*Writer).Write},
		{"a convoy", usualHeader, wordSize, (*Writer).Hold},
	} {
		t.Run(c.name, func(t *testing.T) {
			w, r, _ := newRing(128)
			var records [251][]byte // a prime, so that no lap repeats the one before
			for i := range records {
				records[i] = bytes.Repeat([]byte{byte(i)}, c.header+c.payload)
			}
			record := func(round int64) []byte { return records[round%int64(len(records))] }
			var (
				written atomic.Int64
				whole   bool
			)
			write := func(round int64) {
				c.write(&w, 1, record(round)[:c.header], record(round)[c.header:])
				w.Fence()
				written.Store(round)
			}
			read := func(round int64) {
				var header, payload []byte
				for late := false; header == nil && !late; {
					late = written.Load() == round
					_, header, payload = r.Next()
				}
				whole = bytes.Equal(payload, record(round)[c.header:]) && bytes.Equal(header, record(round)[:c.header])
				r.Release()
			}
			lockstep(t, write, read, func(round int64) bool {
				if !whole {
					t.Errorf("record %d was missing, or was seen before all of its bytes", round)
				}
				return whole
			})
		})
	}
}

// A reader that goes to sleep sets a flag, and then looks at the ring once more. A writer
// writes, calls Fence, and then looks at the flag. If each missed the other, the reader
// would sleep with a record waiting.
func TestFenceLetsNoReaderSleepThroughARecord(t *testing.T) {
	w, r, _ := newRing(64)
	record := make([]byte, usualHeader+wordSize)
	var (
		asleep             = &new([32]atomic.Int64)[16] // on a cache line of its own
		sawFlag, sawRecord bool
	)
	write := func(round int64) {
		w.Write(1, record[:usualHeader], record[usualHeader:])
		w.Fence()
		sawFlag = asleep.Load() == round
	}
	read := func(round int64) {
		r.Ready() // a reader that has been polling has the cell in its cache
		asleep.Store(round)
		sawRecord = r.Ready()
	}
	lockstep(t, write, read, func(round int64) bool {
		if !sawFlag && !sawRecord {
			t.Errorf("in round %d the writer missed the flag, and the reader missed the record", round)
		}
		r.Next()
		r.Release()
		return !t.Failed()
	})
}
