package bench

import (
	"errors"

	"github.com/railyard-mpi/railyard/mpi"
)

// These are the one-sided tests of rivals/c/patterns.c. A blocking access is
// complete when it returns, so it stands for an access and its flush.

// timeAccess times the step that prepare returns, in a window of memory from mpi.Alloc.
func (r *rank) timeAccess(prepare func(w *mpi.Window[int64], next mpi.Region) (step func() error)) (float64, error) {
	memory, err := mpi.Alloc[int64](r.world, r.size/8)
	if err != nil {
		return 0, err
	}
	w, err := mpi.NewWindow(r.ctx, r.world, memory)
	if err != nil {
		return 0, errors.Join(err, mpi.Free(r.world, memory))
	}
	t, err := r.timePattern(prepare(w, w.Region(r.right)))
	if err != nil {
		return 0, err // freeing the window would wait for ranks that are still measuring
	}
	return t, errors.Join(w.Free(r.ctx), mpi.Free(r.world, memory))
}

func put(r *rank) (float64, error) {
	out, _ := patternBuffers(r.size)
	words := elements[int64](out)
	return r.timeAccess(func(w *mpi.Window[int64], next mpi.Region) func() error {
		return func() error {
			produce(out)
			return mpi.Put(r.ctx, w, words, next, 0)
		}
	})
}

func get(r *rank) (float64, error) {
	_, in := patternBuffers(r.size)
	words := elements[int64](in)
	return r.timeAccess(func(w *mpi.Window[int64], next mpi.Region) func() error {
		return func() error {
			err := mpi.Get(r.ctx, w, words, next, 0)
			r.consume(in)
			return err
		}
	})
}

func fetchAdd(r *rank) (float64, error) {
	out, in := patternBuffers(r.size)
	delta, old := elements[int64](out), elements[int64](in)
	return r.timeAccess(func(w *mpi.Window[int64], next mpi.Region) func() error {
		return func() (err error) {
			old[0], err = mpi.FetchAndAdd(r.ctx, w, delta[0], next, 0)
			return err
		}
	})
}

func accumulate(r *rank) (float64, error) {
	out, _ := patternBuffers(r.size)
	words := elements[int64](out)
	return r.timeAccess(func(w *mpi.Window[int64], next mpi.Region) func() error {
		return func() error {
			produce(out)
			return mpi.Accumulate(r.ctx, w, words, next, 0, mpi.AtomicSum)
		}
	})
}

func fence(r *rank) (float64, error) {
	out, _ := patternBuffers(r.size)
	words := elements[int64](out)
	return r.timeAccess(func(w *mpi.Window[int64], next mpi.Region) func() error {
		return func() error {
			produce(out)
			if err := mpi.Put(r.ctx, w, words, next, 0); err != nil {
				return err
			}
			return w.Fence(r.ctx)
		}
	})
}
