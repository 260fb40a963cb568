package soak

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/mpi"
)

// length returns a number of words: up to 2 MiB of them, and each order of
// magnitude as often as the next, so that every protocol has its turn.
func (r *rank) length() int { return r.dice.IntN(1 << r.dice.IntN(19)) }

// fill makes buf differ from anything else that any round holds at the same place.
func (r *rank) fill(buf []uint64, from, to int) []uint64 {
	for i := range buf {
		buf[i] = r.word(i, from, to)
	}
	return buf
}

func (r *rank) word(i, from, to int) uint64 {
	return uint64((r.round*ranks+from)*ranks+to)<<24 + uint64(i)
}

// check makes sure that buf is what fill made.
func (r *rank) check(buf []uint64, from, to int) error {
	for i, got := range buf {
		if want := r.word(i, from, to); got != want {
			return fmt.Errorf("word %d of %d from rank %d is %#x, and not %#x", i, len(buf), from, got, want)
		}
	}
	return nil
}

// withMemory runs f on memory from the heap or from Alloc.
func (r *rank) withMemory(words int, f func([]uint64) error) error {
	if r.dice.IntN(2) == 0 {
		return f(make([]uint64, words))
	}
	buf, err := mpi.Alloc[uint64](r.world, words)
	if err != nil {
		return err
	}
	if err := f(buf); err != nil {
		return err
	}
	return mpi.Free(r.world, buf)
}

// exchange passes a message between every two ranks. Its receive is posted before
// it is sent, or is a wildcard that comes after.
func (r *rank) exchange(ctx context.Context) error {
	n, early := r.length(), r.dice.IntN(2) == 0
	sends := []func(*mpi.Comm, []uint64, int, int) mpi.Request{mpi.Isend[uint64], mpi.Issend[uint64], mpi.Ibsend[uint64]}
	send := sends[r.dice.IntN(len(sends))]
	tag := floodLength + r.round%(1<<30) // no other round has it, and a rank may be rounds ahead
	return r.withMemory(2*ranks*n+1, func(buf []uint64) error {
		in := func(peer int) []uint64 { return buf[peer*n:][:n] }
		var reqs []mpi.Request
		for peer := range ranks {
			if early {
				reqs = append(reqs, mpi.Irecv(r.world, in(peer), peer, tag))
			}
			reqs = append(reqs, send(r.world, r.fill(in(ranks+peer), r.me, peer), peer, tag))
		}
		for i := 0; !early && i < ranks; i++ {
			m, status, err := mpi.Mprobe[uint64](ctx, r.world, mpi.AnySource, tag)
			if err != nil {
				return err
			}
			reqs = append(reqs, m.Irecv(in(status.Source)))
		}
		err := mpi.WaitAll(ctx, reqs...)
		for peer := range ranks {
			err = errors.Join(err, r.check(in(peer), peer, r.me))
		}
		return err
	})
}

// neighbours returns the ranks on either side in some ring.
func (r *rank) neighbours() (from, to int) {
	step := 1 + r.dice.IntN(ranks-1)
	return (r.me + ranks - step) % ranks, (r.me + step) % ranks
}

const floodLength = 1000

// flood sends many small messages before any is received. They must keep their order.
func (r *rank) flood(ctx context.Context) error {
	const words = 16
	from, to := r.neighbours()
	var reqs []mpi.Request
	for part := range slices.Chunk(r.fill(make([]uint64, floodLength*words), r.me, to), words) {
		reqs = append(reqs, mpi.Isend(r.world, part, to, len(reqs)))
	}
	in := make([]uint64, floodLength*words)
	for part := range slices.Chunk(in, words) {
		if _, err := mpi.Recv(ctx, r.world, part, from, mpi.AnyTag); err != nil {
			return err
		}
	}
	return errors.Join(mpi.WaitAll(ctx, reqs...), r.check(in, from, r.me))
}

// withdraw gives up a receive and a synchronous send that nothing matches.
func (r *rank) withdraw(ctx context.Context) error {
	from, to := r.neighbours()
	c, err := r.world.Dup(ctx)
	if err != nil {
		return err
	}
	recv := mpi.Irecv(c, make([]uint64, 1), from, 0)
	brief, cancel := context.WithTimeout(ctx, time.Millisecond)
	defer cancel()
	if err := mpi.Ssend(brief, c, make([]uint64, 1<<16), to, 1); !errors.Is(err, context.DeadlineExceeded) {
		return errors.Join(errors.New("a send that nothing matches was not withdrawn"), err)
	}
	recv.Cancel()
	if _, err := recv.Wait(ctx); !errors.Is(err, mpi.ErrCancelled) {
		return errors.Join(errors.New("a receive that nothing matches was not withdrawn"), err)
	}
	return errors.Join(c.Barrier(ctx), c.Free())
}

// collectives runs several on a communicator that lasts for the round.
func (r *rank) collectives(ctx context.Context) error {
	n, root := r.length(), r.dice.IntN(ranks)
	c, err := r.world.Split(ctx, 0, r.me)
	if err != nil {
		return err
	}
	greatest := r.fill(make([]uint64, n), r.me, 0)
	background := mpi.Iallreduce(c, greatest, greatest, mpi.Max[uint64])

	copied := r.fill(make([]uint64, n), r.me, 0)
	if err := mpi.Bcast(ctx, c, copied, root); err != nil {
		return err
	}
	blocks := make([]uint64, ranks*n)
	for peer := range ranks {
		r.fill(blocks[peer*n:][:n], r.me, peer)
	}
	if err := mpi.Alltoall(ctx, c, blocks, blocks); err != nil {
		return err
	}
	values, err := mpi.AllgatherValues(ctx, c, map[string][]uint64{"words": r.fill(make([]uint64, n%100), r.me, 0)})
	if err != nil {
		return err
	}
	_, err = background.Wait(ctx)
	err = errors.Join(err, r.check(greatest, ranks-1, 0), r.check(copied, root, 0))
	for peer := range ranks {
		err = errors.Join(err, r.check(blocks[peer*n:][:n], peer, r.me), r.check(values[peer]["words"], peer, 0))
	}
	return errors.Join(err, c.Free())
}

// window puts to a neighbour and gets the same back, and has every rank count on
// every other, in a window that lasts for the round.
func (r *rank) window(ctx context.Context) error {
	n := r.length()
	from, to := r.neighbours()
	return r.withMemory(1+n, func(buf []uint64) error {
		w, err := mpi.NewWindow(ctx, r.world, buf)
		if err != nil {
			return err
		}
		mpi.Iput(w, r.fill(make([]uint64, n), r.me, to), w.Region(to), 1)
		for peer := range ranks {
			if _, err := mpi.FetchAndAdd(ctx, w, 1, w.Region(peer), 0); err != nil {
				return err
			}
		}
		if err := w.Fence(ctx); err != nil {
			return err
		}
		if buf[0] != ranks {
			return fmt.Errorf("the ranks have counted to %d", buf[0])
		}
		back := make([]uint64, n)
		err = mpi.Get(ctx, w, back, w.Region(to), 1)
		return errors.Join(err, r.check(buf[1:], from, r.me), r.check(back, r.me, to), w.Free(ctx))
	})
}
