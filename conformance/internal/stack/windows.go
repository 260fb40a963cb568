package stack

import (
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/mpi"
)

func windowCases() []Case {
	return []Case{
		{"window-sizes", "A put or a get moves exactly its bytes, and a notification comes after its put.", 0, movesExactly},
		{"window-atomics", "Each atomic access takes effect once.", 0, countsOnce},
		{"window-detach", "When Detach returns nothing touches the region, and later accesses fail.", peers, detachesUnderFire},
		{"window-link-cut", "When one link is cut, accesses move to another, and still take effect once.", peers | twoRails | ends, accessesAcrossCut},
		{"window-death", "Accesses to a dead rank fail, and it holds up no Free.", kills, freesDespiteDeath},
	}
}

func newWindow[T any](p *player, memory []T) *mpi.Window[T] {
	w, err := mpi.NewWindow(p.ctx, p.comm, memory)
	p.must(err)
	return w
}

// movesExactly has each rank use the next one's window, on the heap and from Alloc.
func movesExactly(p *player) {
	if !p.leads() {
		return
	}
	allocated, err := mpi.Alloc[byte](p.comm, p.largest()+2)
	p.must(err)
	for _, memory := range [][]byte{make([]byte, len(allocated)), allocated} {
		w := newWindow(p, memory)
		next := w.Region(p.rank(p.role + 1))
		for tag, size := range p.sizes {
			buf := check.Pattern(tag, size)
			p.must(mpi.PutNotify(p.ctx, w, buf, next, 1, tag))
			check.Spoil(buf)
			_, err := w.WaitNotify(p.ctx, mpi.AnySource, tag)
			p.must(err)
			check.Equal(p.t, "the fault in a put that has been notified", "", check.PatternDiff(tag, memory[1:1+size]))
			check.Equal(p.t, "the bytes on either side of a put", [2]byte{}, [2]byte{memory[0], memory[1+size]})
			mpi.Iget(w, buf, next, 1)
			p.must(w.Fence(p.ctx))
			check.Equal(p.t, "the fault in a get", "", check.PatternDiff(tag, buf))
		}
		p.mustBe("a put out of bounds", mpi.ErrInvalid, mpi.Put(p.ctx, w, []byte{1, 2}, next, next.Len()-1))
		p.must(w.Free(p.ctx))
	}
	p.must(mpi.Free(p.comm, allocated))
}

// counters is the length of a window that count adds to: enough for several frames
// where the limits are small.
const counters = 300

// count adds one to every element of a region, by each kind of atomic access.
func (p *player) count(w *mpi.Window[int64], region mpi.Region) {
	mpi.Iaccumulate(w, slices.Repeat([]int64{1}, counters-2), region, 2, mpi.AtomicSum)
	guess, err := mpi.FetchAndAdd(p.ctx, w, 1, region, 0)
	for p.must(err); ; {
		old, err := mpi.CompareAndSwap(p.ctx, w, guess, guess+1, region, 1)
		p.must(err)
		if old == guess {
			return
		}
		guess = old
	}
}

func (p *player) verifyCounts(w *mpi.Window[int64], region mpi.Region, want int) {
	p.must(w.Fence(p.ctx))
	got := make([]int64, counters)
	p.must(mpi.AtomicGet(p.ctx, w, got, region, 0))
	check.Equal(p.t, "the different counts", []int64{int64(want)}, slices.Compact(got))
	p.must(w.Free(p.ctx))
}

func countsOnce(p *player) {
	if !p.leads() {
		return
	}
	const each = 10
	w := newWindow(p, make([]int64, counters))
	for range each {
		p.count(w, w.Region(receiver))
	}
	p.verifyCounts(w, w.Region(receiver), each*p.comm.Size())
}

func detachesUnderFire(p *player) {
	w := newWindow[byte](p, nil)
	for _, size := range []int{8, p.largest()} {
		memory, region, last := make([]byte, size), make([]mpi.Region, 1), []int{0}
		var err error
		if p.role == receiver {
			region[0], err = w.Attach(memory)
		}
		p.must(errors.Join(err, mpi.Bcast(p.ctx, p.comm, region, receiver)))
		switch p.role {
		case sender:
			for err = mpi.PutNotify(p.ctx, w, check.Pattern(0, size), region[0], 0, 0); err == nil; {
				if err = mpi.Put(p.ctx, w, check.Pattern(last[0]+1, size), region[0], 0); err == nil {
					last[0]++
				}
			}
			p.mustBe("a put to a region that has been detached", mpi.ErrDetached, err)
		case receiver:
			_, err = w.WaitNotify(p.ctx, sender, 0)
			p.must(errors.Join(err, w.Detach(p.ctx, region[0])))
		}
		detached := slices.Clone(memory)
		check.Spoil(memory)
		p.must(mpi.Bcast(p.ctx, p.comm, last, sender))
		if p.role == receiver {
			check.Equal(p.t, "the region's difference from the last put that succeeded", "", check.PatternDiff(last[0], detached))
			check.Equal(p.t, "the change to a region after Detach", "", check.PoisonDiff(memory))
		}
	}
	p.must(w.Free(p.ctx))
}

// accessesAcrossCut cuts the link under accesses in flight.
func accessesAcrossCut(p *player) {
	const rounds = 6
	memory := make([]byte, p.largest())
	bytes, counts := newWindow(p, memory), newWindow(p, make([]int64, counters))
	for round := 0; round < rounds && p.role == sender; round++ {
		mpi.Iput(bytes, check.Pattern(round, len(memory)), bytes.Region(receiver), 0)
		if round == rounds/2 {
			p.job.link.cut.Store(true)
		}
		p.count(counts, counts.Region(receiver))
		p.must(bytes.FlushAll(p.ctx))
	}
	p.verifyCounts(counts, counts.Region(receiver), rounds)
	p.must(bytes.Free(p.ctx))
	if p.role == receiver {
		check.Equal(p.t, "the fault in the last put", "", check.PatternDiff(rounds-1, memory))
	}
}

// freesDespiteDeath has the victim die with leases on the others, and their
// accesses to it under way.
func freesDespiteDeath(p *player) {
	size := p.largest()
	w, buf := newWindow(p, make([]byte, 2*roles*size)), make([]byte, size)
	if p.role == Victim {
		for _, other := range []int{receiver, third} {
			_, err := w.WaitNotify(p.ctx, other, 0)
			p.must(errors.Join(err, mpi.Get(p.ctx, w, buf, w.Region(other), 0)))
		}
		p.die()
	}
	victim, offset := w.Region(Victim), 2*p.role*size
	err := mpi.PutNotify(p.ctx, w, buf, victim, offset, 0)
	for err == nil {
		mpi.Iget(w, buf, victim, offset)
		mpi.Iput(w, check.Pattern(0, size), victim, offset+size)
		err = w.Flush(p.ctx, Victim)
	}
	p.mustBe("an access to a dying rank", mpi.ErrPeerFailed, err)
	p.mustBe("freeing a window with a dead rank", mpi.ErrPeerFailed, w.Free(p.ctx))
	p.keepTalking()
}
