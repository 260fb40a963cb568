package check

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"slices"

	"github.com/railyard-mpi/railyard/mpi"
)

// sizesFor returns the lengths to try: on both sides of every threshold of either end, and up to longest.
func sizesFor(p pair, longest int) []int {
	sizes := []int{0, 1, 8, 100, 1<<20 + 1, 4<<20 + 3, longest}
	for _, threshold := range slices.Concat(p.ends[0].Thresholds, p.ends[1].Thresholds) {
		sizes = append(sizes, threshold-1, threshold, threshold+1)
	}
	sizes = slices.DeleteFunc(sizes, func(size int) bool { return size < 0 || size > longest })
	slices.Sort(sizes)
	return slices.Compact(sizes)
}

// checkData verifies what a pair delivers, and that it was the pair that delivered it.
func (t *trial) checkData(ctx context.Context, p pair) Outcome {
	v := &verifier{world: t.world, rank: t.job.Rank, peer: t.peer, sizes: sizesFor(p, t.cfg.MaxSize)}
	if err := t.verifyMessages(ctx, v); err != nil {
		return failed(err)
	}
	// Windows are left out of this count, since a rank may map one and then need no module.
	readings, err := step(ctx, t.checker, "counting the rail's bytes", func(context.Context) (reading, error) {
		return t.accountFor(p, v.received)
	})
	if err != nil {
		return failed(err)
	}
	if err := t.verifyWindows(ctx, v); err != nil {
		return failed(err)
	}
	if err := t.do(ctx, "looking for faults that were repaired", func(context.Context) error { return t.repairedFault(p) }); err != nil {
		return failed(err)
	}

	detail := fmt.Sprintf("%d sizes up to %s; of the messages, %s came in frames and %s by remote memory", len(v.sizes), sizeText(t.cfg.MaxSize),
		mebibytes(readings[0].Framed+readings[1].Framed), mebibytes(readings[0].Remote+readings[1].Remote))
	if refusal := cmp.Or(readings[0].Refusal, readings[1].Refusal); refusal != "" {
		detail += "; it refused an operation: " + refusal
	}
	return Outcome{Verdict: OK, Detail: detail}
}

// checkStriped verifies long transfers, which all the active rails share.
func (t *trial) checkStriped(ctx context.Context) Outcome {
	v := &verifier{world: t.world, rank: t.job.Rank, peer: t.peer, sizes: []int{t.cfg.MaxSize}}
	err := t.verifyMessages(ctx, v)
	if err == nil {
		err = t.verifyWindows(ctx, v)
	}
	if err != nil {
		return failed(err)
	}
	return Outcome{Verdict: OK, Detail: "messages and windows of " + sizeText(t.cfg.MaxSize)}
}

func (t *trial) verifyMessages(ctx context.Context, v *verifier) error {
	if err := t.verify(ctx, v, "messages from the Go heap", v.heapMessages); err != nil {
		return err
	}
	return t.verify(ctx, v, "messages from mpi.Alloc", v.allocMessages)
}

func (t *trial) verifyWindows(ctx context.Context, v *verifier) error {
	if err := t.verify(ctx, v, "a window on the Go heap", v.heapWindow); err != nil {
		return err
	}
	return t.verify(ctx, v, "a window on mpi.Alloc", v.allocWindow)
}

// verify runs one of a verifier's steps.
func (t *trial) verify(ctx context.Context, v *verifier, name string, f func(context.Context) error) error {
	return t.do(ctx, name, func(ctx context.Context) error {
		err := f(ctx)
		return cmp.Or(v.wrong, err)
	})
}

// accountFor returns an error unless the pair has brought this rank the bytes that it has received.
func (t *trial) accountFor(p pair, received int64) (reading, error) {
	g, err := t.gates.named(p.ends[t.job.Rank].Name)
	if err != nil {
		return reading{}, err
	}
	if p.memoryOnly() {
		received = int64(t.cfg.MaxSize) // it is not meant for the short ones
	}
	r := g.meter.read()
	if carried := r.Framed + r.Remote; carried < received {
		return r, fmt.Errorf("it carried only %d bytes, and %d were due (%s)", carried, received, cmp.Or(r.Failure, r.Refusal, "it gave no error"))
	}
	return r, nil
}

// repairedFault returns an error if the data is right only because the stack has made up for the rail.
func (t *trial) repairedFault(p pair) error {
	g, err := t.gates.named(p.ends[t.job.Rank].Name)
	if err != nil {
		return err
	}
	if corrupt := t.engine.Load().Stats().FramesCorrupt; corrupt > 0 {
		return fmt.Errorf("%d frames arrived damaged, and were sent again", corrupt)
	}
	if failure := g.meter.read().Failure; failure != "" {
		return fmt.Errorf("the path failed, and came back: %s", failure)
	}
	return nil
}

// A verifier sends patterns both ways, and compares every byte. After wrong bytes it goes on,
// so that the peer is not left waiting.
type verifier struct {
	world      *mpi.Comm
	rank, peer int
	sizes      []int // ascending

	round    int
	received int64 // the bytes of messages
	wrong    error // the first that was found
}

// nextRound returns patterns that have not been used: this rank's, and the peer's.
func (v *verifier) nextRound() (own, theirs pattern) {
	v.round++
	return patternOf(v.round, v.rank), patternOf(v.round, v.peer)
}

func (v *verifier) expect(p pattern, buf []byte, what string) {
	if err := p.verify(buf); err != nil && v.wrong == nil {
		v.wrong = fmt.Errorf("%s: %w", what, err)
	}
}

// swap exchanges one message with the peer. what describes the buffers.
func (v *verifier) swap(ctx context.Context, out, in []byte, what string) error {
	own, theirs := v.nextRound()
	own.fill(out)
	status, err := mpi.Sendrecv(ctx, v.world, out, v.peer, 0, in, v.peer, 0)
	if err != nil {
		return fmt.Errorf("%d bytes in %s: %w", len(out), what, err)
	}
	v.received += int64(len(in))
	v.expect(theirs, in[:status.Count], what)
	if status.Count != len(in) && v.wrong == nil {
		v.wrong = fmt.Errorf("%s: %d bytes arrived of %d", what, status.Count, len(in))
	}
	return nil
}

// heapMessages gives the pages of each size's buffers back to the system, and then makes new
// ones, which tend to get the same addresses. A registration that is kept too long then
// names pages that the buffer no longer has.
func (v *verifier) heapMessages(ctx context.Context) error {
	for _, size := range v.sizes {
		out, in := make([]byte, size), make([]byte, size)
		if err := v.swap(ctx, out, in, "a fresh buffer"); err != nil {
			return err
		}
		debug.FreeOSMemory() // it collects the garbage first
		if err := v.swap(ctx, out, in, "a reused buffer"); err != nil {
			return err
		}
		debug.FreeOSMemory()
		if err := v.swap(ctx, make([]byte, size), make([]byte, size), "a buffer made after another was freed"); err != nil {
			return err
		}
	}
	return nil
}

func (v *verifier) allocMessages(ctx context.Context) error {
	for _, size := range v.sizes {
		err := v.withAlloc(size, func(out, in []byte) error {
			if err := v.swap(ctx, out, in, "a fresh buffer"); err != nil {
				return err
			}
			return v.swap(ctx, out, in, "a reused buffer")
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// withAlloc calls f with two buffers from mpi.Alloc. After an error the end of the trial frees them.
func (v *verifier) withAlloc(size int, f func(a, b []byte) error) error {
	a, err := mpi.Alloc[byte](v.world, size)
	if err != nil {
		return err
	}
	b, err := mpi.Alloc[byte](v.world, size)
	if err != nil {
		return err
	}
	if err := f(a, b); err != nil {
		return err
	}
	return cmp.Or(mpi.Free(v.world, a), mpi.Free(v.world, b))
}

func (v *verifier) heapWindow(ctx context.Context) error {
	longest := slices.Max(v.sizes)
	return v.window(ctx, make([]byte, longest), make([]byte, longest))
}

func (v *verifier) allocWindow(ctx context.Context) error {
	return v.withAlloc(slices.Max(v.sizes), func(exposed, local []byte) error { return v.window(ctx, exposed, local) })
}

// window puts to the end of the peer's memory at each size, and gets other contents from there.
func (v *verifier) window(ctx context.Context, exposed, local []byte) error {
	w, err := mpi.NewWindow(ctx, v.world, exposed)
	if err != nil {
		return err
	}
	for _, size := range v.sizes {
		offset := len(exposed) - size
		if err := v.putAndGet(ctx, w, exposed[offset:], local[:size], offset); err != nil {
			return fmt.Errorf("%d bytes: %w", size, err)
		}
	}
	return w.Free(ctx)
}

// putAndGet is one size of window. exposed is the part of this rank's memory that starts at offset.
func (v *verifier) putAndGet(ctx context.Context, w *mpi.Window[byte], exposed, local []byte, offset int) error {
	own, theirs := v.nextRound()
	own.fill(local)
	if err := mpi.Put(ctx, w, local, w.Region(v.peer), offset); err != nil {
		return err
	}
	if err := w.Fence(ctx); err != nil {
		return err
	}
	v.expect(theirs, exposed, "Put")

	own, theirs = v.nextRound()
	own.fill(exposed)
	if err := w.Fence(ctx); err != nil {
		return err
	}
	if err := mpi.Get(ctx, w, local, w.Region(v.peer), offset); err != nil {
		return err
	}
	v.expect(theirs, local, "Get")
	return w.Fence(ctx)
}
