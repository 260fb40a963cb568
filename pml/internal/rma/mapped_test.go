package rma_test

import (
	"bytes"
	"errors"
	"runtime"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/pml/internal/errs"
	"github.com/railyard-mpi/railyard/pml/internal/pool"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// newMappedJob returns a job whose origin maps the target's memory, and whose other rank cannot.
// The origin's operator calls during, if that is not nil, when it is half way through an element.
func newMappedJob(t *testing.T, size int, during *func()) *job {
	t.Helper()
	j := newJob(t, size, sharedMemory())
	guard, _ := pool.Bytes(rma.GuardSize(3)) // it fails only for huge sizes
	lock, _ := pool.Bytes(rma.LockSize(3))
	j.target.endpoint.SetGuard(guard)
	j.target.window.SetLock(lock)
	j.origin.Modules[0].Maps = true
	j.origin.window.Forget()
	var err error
	j.origin.window, err = j.origin.endpoint.AddWindow(j.origin, element, []rma.Operator{func(acc, in []byte) {
		if during != nil && *during != nil {
			acc[0] ^= 0xff
			(*during)()
			acc[0] ^= 0xff
		}
		addNumbers(acc, in)
	}})
	if err != nil {
		t.Fatal(err)
	}
	return j
}

func update(values ...uint64) rma.Request {
	return rma.Request{Action: rma.Update, Buf: numbers(values...)}
}

func TestAccessesToAMappedRegionSendNoFrame(t *testing.T) {
	const words = 100_000 // several rounds of progress
	j := newMappedJob(t, 8*words, nil)
	ones, old, got := numbers(slices.Repeat([]uint64{1}, words)...), make([]byte, 8*words), make([]byte, 16)
	j.origin.do(rma.Request{Action: rma.Put, Offset: 8, Buf: numbers(5)})
	long, short := j.origin.start(rma.Request{Action: rma.Update, Buf: ones, Old: old}), rma.Request{Action: rma.Load, Offset: 8*words - 16, Buf: got}
	j.origin.do(short)
	j.expectEnd(long, nil)
	j.expectBytes(got, numbers(1, 1))
	j.expectBytes(old[:24], numbers(0, 5, 0))
	j.expectBytes(j.region[16:], ones[16:])

	w := j.origin.window
	was, swapped := w.Word(0, 0, 8, rma.WordAccess{Action: rma.CompareAndSwap, Expected: 6, Operand: 9})
	if was != 6 || !swapped || !w.Atomic(0, &rma.Request{Action: rma.Update, Buf: numbers(1, 1)}) || !w.Copy(rma.Get, 0, 0, 0, got) {
		t.Fatal("an access was not carried out at once")
	}
	j.expectBytes(got, numbers(2, 10))
	j.expectSent(wire.KindAccess, 0)
	j.origin.expectStats(rma.Stats{Direct: 6})
	j.expectIdle()
}

func TestWhatIsWrongIsNeverCarriedOutAtOnce(t *testing.T) {
	j := newMappedJob(t, 16, nil)
	j.origin.do(update(0))
	j.origin.do(rma.LockRequest(false))
	w, one := j.origin.window, numbers(1)
	for _, at := range []struct {
		member, offset int
		region         uint64
	}{{0, -8, 0}, {0, 16, 0}, {0, 9, 0}, {0, 1<<63 - 8, 0}, {0, 0, 1}, {0, 0, 1<<64 - 1}, {-1, 0, 0}, {2, 0, 0}} {
		_, added := w.Word(at.member, at.region, at.offset, rma.WordAccess{Action: rma.Update, Operand: 1})
		if added || w.Copy(rma.Put, at.member, at.region, at.offset, one) || w.Update(add, at.member, at.region, at.offset, one) ||
			w.Atomic(at.member, &rma.Request{Action: rma.Update, Region: at.region, Offset: at.offset, Buf: one}) {
			t.Errorf("an access at %+v was carried out", at)
		}
	}
	j.expectEnd(j.origin.start(rma.Request{Action: rma.Put, Region: 1<<64 - 1, Buf: one}), errs.ErrInvalid)
	j.other.say(j.target, wire.Access{Region: lock0, Verb: wire.VerbPut, Size: 8}.Encode(), one)
	if len(j.target.Peers[2].Faults) != 1 {
		t.Error("a frame may write the lock")
	}
	j.expectBytes(j.region, numbers(0, 0))
}

func TestFramesWaitInOrderForTheOriginThatHoldsTheGuard(t *testing.T) {
	var during func()
	j := newMappedJob(t, 16, &during)
	j.origin.do(update(0))
	j.other.lease()
	var first, second *op
	got := make([]byte, 16)
	during = func() {
		first, second = j.other.start(update(10, 20)), j.other.start(rma.Request{Action: rma.Load, Buf: got})
		j.settle()
		j.expectPending(first)
	}
	j.origin.do(update(1, 2))
	j.expectEnd(first, nil)
	j.expectEnd(second, nil)
	j.expectBytes(got, numbers(11, 22))
	j.expectSent(wire.KindVacated, 1)

	during = nil
	j.origin.do(update(1, 1))
	j.origin.expectStats(rma.Stats{Direct: 3}) // so the claim has been lifted
	j.expectIdle()
}

func TestAnOriginThatFindsTheGuardHeldSendsFramesAndKeepsItsOrder(t *testing.T) {
	var during func()
	j := newMappedJob(t, 16, &during)
	j.other.Modules[0].Maps = true
	j.origin.do(update(0))
	j.other.do(update(0))
	var first *op
	during = func() { first = j.other.start(update(10, 20)) }
	j.origin.start(update(1, 2))
	// The guard is free now, but the first has yet to arrive.
	got := make([]byte, 8)
	load := rma.Request{Action: rma.Load, Buf: got}
	if j.other.window.Atomic(0, &load) {
		t.Fatal("an access overtook another")
	}
	j.other.do(load)
	j.expectEnd(first, nil)
	j.expectBytes(got, numbers(11))
	j.other.expectStats(rma.Stats{Direct: 1, Framed: 2})
	j.expectIdle()
}

func TestADeathInsideAnOperatorIsUndoneAndFreesTheGuard(t *testing.T) {
	for _, dying := range []rma.Request{update(1), update(1, 1)} {
		var during func()
		j := newMappedJob(t, 16, &during)
		j.origin.do(update(3, 4))
		j.other.lease()
		during = runtime.Goexit
		dead := make(chan struct{})
		go func() {
			defer close(dead)
			j.origin.start(dying)
		}()
		<-dead
		if torn := !bytes.Equal(j.region, numbers(3, 4)); torn != (len(dying.Buf) > 8) {
			t.Fatalf("the dead origin has left %x", j.region)
		}
		waiting := j.other.start(update(10, 20))
		j.settle()
		j.expectPending(waiting)
		j.target.part(j.origin)
		j.settle()
		j.expectEnd(waiting, nil)
		j.expectBytes(j.region, numbers(13, 24))
	}
}

func TestEveryMappingIsUndone(t *testing.T) {
	for name, end := range map[string]func(*job){
		"detach": func(j *job) {
			detach := j.detach(0)
			j.settle()
			j.expectEnd(detach, nil)
			j.origin.Modules[0].Mappings-- // the guard's stays
		},
		"death":       func(j *job) { j.origin.part(j.target) },
		"resignation": func(j *job) { j.origin.endpoint.Resign() },
		"close":       func(j *job) { j.origin.endpoint.Close(errs.ErrDetached) },
	} {
		j := newMappedJob(t, 8, nil)
		j.origin.do(update(1))
		end(j)
		if left := j.origin.Modules[0].Mappings; left != 0 || j.origin.window.Copy(rma.Put, 0, 0, 0, numbers(2)) {
			t.Errorf("after a %s, %d mappings are left, or a put went through one", name, left)
		}
	}
}

func TestFencesMeetOnlyWhileTheMeetingIsMappedAndEveryMemberComes(t *testing.T) {
	j := newMappedJob(t, 8, nil)
	w := j.origin.window
	w.MeetAt(j.origin.peers[0])
	early := w.Meet(0, 1, true)
	j.Progress()
	j.settle()
	got := []bool{early, w.Meet(0, 1, true), w.Meet(0, 1, false), w.Meet(0, 2, true), w.Meet(0, 1, true)}
	j.detach(lock0.Number)
	j.settle()
	got = append(got, w.Meet(0, 1, true))
	if want := []bool{false, true, false, false, true, false}; !slices.Equal(got, want) {
		t.Fatalf("the fences met: %v; want %v", got, want)
	}
	j.expectIdle()
}

func TestALongCopyThatLosesItsMappingStartsAgain(t *testing.T) {
	const size = 1 << 20
	for _, action := range []rma.Action{rma.Get, rma.Put} {
		j := newMappedJob(t, size, nil)
		j.expectEnd(j.origin.lock(shared), nil) // which brings the guard
		j.target.Modules[0].Regions.RegisterError = errors.ErrUnsupported
		j.origin.window.SetParts([][]byte{j.region})
		j.origin.lease()
		buf := make([]byte, size)
		copy(map[rma.Action][]byte{rma.Get: j.region, rma.Put: buf}[action], pattern(size))
		long := j.origin.begin(rma.Request{Action: action, Buf: buf})
		j.expectPending(long)
		j.origin.window.Unshare(false)
		j.settle()
		j.expectEnd(long, nil)
		j.expectBytes(buf, j.region)
		j.expectIdle()
	}
}
