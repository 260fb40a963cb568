package sim_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

const (
	cutAttempts = 4
	cutTags     = 3
	longestNote = 3000
)

// A note is a message that tells who sent it, and how many it had sent this
// receiver before.
type note struct{ from, number int }

func (n note) bytes(size int) []byte {
	b := binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(nil, uint32(n.from)), uint32(n.number))
	for len(b) < size {
		b = append(b, byte(len(b)*7+n.from+n.number))
	}
	return b
}

func readNote(b []byte) (note, error) {
	if len(b) < 8 {
		return note{}, fmt.Errorf("a note has %d bytes", len(b))
	}
	n := note{int(binary.LittleEndian.Uint32(b)), int(binary.LittleEndian.Uint32(b[4:]))}
	if !bytes.Equal(b, n.bytes(len(b))) {
		return n, fmt.Errorf("the bytes of note %v are wrong", n)
	}
	return n, nil
}

// A cutter is a rank that talks at random, and takes cuts. The ranks of a run read
// each other's books.
type cutter struct {
	*sim.Rank
	all []*cutter

	sent      []int // by receiver
	sentByCut [cutAttempts][]int
	succeeded [cutAttempts]bool
	reported  map[note]bool

	sends    []mpi.Request
	receives []pendingNote
	claims   []mpi.Message[byte]
}

type pendingNote struct {
	mpi.Request
	contents func(count int) []byte
}

func (c *cutter) send(ctx context.Context) error {
	to, tag := c.Rand.IntN(len(c.all)), c.Rand.IntN(cutTags)
	buf := note{c.World.Rank(), c.sent[to]}.bytes([]int{8, 40, 300, longestNote}[c.Rand.IntN(4)])
	c.sent[to]++
	if c.Rand.IntN(4) == 0 {
		return mpi.Bsend(ctx, c.World, buf, to, tag)
	}
	c.sends = append(c.sends, mpi.Isend(c.World, buf, to, tag))
	return nil
}

func (c *cutter) pattern() (source, tag int) {
	return []int{mpi.AnySource, c.Rand.IntN(len(c.all))}[c.Rand.IntN(2)], []int{mpi.AnyTag, c.Rand.IntN(cutTags)}[c.Rand.IntN(2)]
}

func (c *cutter) post() {
	source, tag := c.pattern()
	buf := make([]byte, 2*longestNote)
	if c.Rand.IntN(3) > 0 {
		c.receives = append(c.receives, pendingNote{mpi.Irecv(c.World, buf, source, tag), func(n int) []byte { return buf[:n] }})
		return
	}
	view := mpi.Strided(buf, longestNote, 1, 2)
	c.receives = append(c.receives, pendingNote{mpi.IrecvView(c.World, view, source, tag), func(n int) []byte {
		packed := make([]byte, n)
		return packed[:view.Pack(packed)]
	}})
}

func (c *cutter) report(b []byte, err error) error {
	if err != nil {
		return err
	}
	n, err := readNote(b)
	if c.reported[n] {
		return fmt.Errorf("note %v was received twice", n)
	}
	c.reported[n] = true
	return err
}

func (c *cutter) step(ctx context.Context) error {
	switch c.Rand.IntN(9) {
	case 0, 1, 2, 3:
		return c.send(ctx)
	case 4, 5:
		c.post()
	case 6:
		c.Sleep(time.Duration(c.Rand.IntN(1 << c.Rand.IntN(24))))
	case 7:
		source, tag := c.pattern()
		m, _, found, err := mpi.Improbe[byte](c.World, source, tag)
		if found {
			c.claims = append(c.claims, m)
		}
		return err
	default:
		if len(c.receives) == 0 {
			return nil
		}
		i := c.Rand.IntN(len(c.receives))
		r := c.receives[i]
		if status, done, err := r.Test(); done {
			c.receives = slices.Delete(c.receives, i, i+1)
			return c.report(r.contents(status.Count), err)
		}
	}
	return nil
}

// cut makes an attempt, sometimes with too little time, and checks what it holds.
func (c *cutter) cut(ctx context.Context, attempt int, saved *atomic.Int64) error {
	world := c.World.Internal()
	opts := pml.CutOptions{Check: func() error {
		c.sentByCut[attempt] = slices.Clone(c.sent)
		return nil
	}}
	if c.Rand.IntN(4*len(c.all)) == 0 {
		var cancel context.CancelFunc
		ctx, cancel = c.WithTimeout(ctx, time.Duration(c.Rand.IntN(1<<c.Rand.IntN(28))))
		defer cancel()
	}
	cut, err := c.Runtime.Engine().Checkpointer().Quiesce(ctx, world.P, opts)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil
	} else if err != nil {
		return err
	}
	c.succeeded[attempt] = true
	// Those that have left already are sending, and so does this rank, in vain.
	for range c.Rand.IntN(4) {
		if err := c.step(context.WithoutCancel(ctx)); err != nil {
			return err
		}
	}
	next := make([]int, len(c.all))
	passOver := func(from int) {
		for c.reported[note{from, next[from]}] {
			next[from]++
		}
	}
	err = cut.Capture(func(m pml.Envelope, payload []byte) error {
		n, err := readNote(payload)
		passOver(m.Source)
		if err == nil && n != (note{m.Source, next[m.Source]}) {
			err = fmt.Errorf("the cut has note %v, where the first that has not been reported is number %d", n, next[m.Source])
		}
		next[m.Source]++
		saved.Inc()
		return err
	})
	for from, sender := range c.all {
		passOver(from)
		if err == nil && next[from] != sender.sentByCut[attempt][c.World.Rank()] {
			err = fmt.Errorf("%d notes of rank %d are reported or saved, and it had sent %d", next[from], from, sender.sentByCut[attempt][c.World.Rank()])
		}
	}
	cut.Resume()
	return err
}

// finish receives all that is left, which shows that the cuts have lost nothing.
func (c *cutter) finish(ctx context.Context) error {
	if err := c.World.Barrier(ctx); err != nil {
		return err
	}
	for _, r := range c.receives {
		r.Cancel()
		if status, err := r.Wait(ctx); !errors.Is(err, mpi.ErrCancelled) {
			if err := c.report(r.contents(status.Count), err); err != nil {
				return err
			}
		}
	}
	for _, m := range c.claims {
		buf := make([]byte, longestNote)
		status, err := m.Recv(ctx, buf)
		if err := c.report(buf[:status.Count], err); err != nil {
			return err
		}
	}
	total := 0
	for _, other := range c.all {
		total += other.sent[c.World.Rank()]
		if other.succeeded != c.succeeded {
			return fmt.Errorf("the attempts ended as %v here, and as %v elsewhere", c.succeeded, other.succeeded)
		}
	}
	for len(c.reported) < total {
		b, _, err := mpi.RecvSlice[byte](ctx, c.World, mpi.AnySource, mpi.AnyTag)
		if err := c.report(b, err); err != nil {
			return err
		}
	}
	return errors.Join(mpi.WaitAll(ctx, c.sends...), c.World.Barrier(ctx))
}

func TestEveryMessageBeforeACutIsEitherReportedOrSaved(t *testing.T) {
	var saved, failed atomic.Int64
	ran := sim.Seeds(t, 400, func(seed uint64) error {
		all := make([]*cutter, 2+seed%3)
		if seed%200 == 0 {
			all = make([]*cutter, 36) // enough for a tree with an inner node
		}
		small := []mpi.Option{mpi.WithEagerLimit(64), mpi.WithPipelineLimit(512), mpi.WithChunkSize(700), mpi.WithUnexpectedLimit(16 << 10)}
		_, err := sim.Run(sim.Config{Seed: seed, Ranks: len(all), Options: small}, func(ctx context.Context, r *sim.Rank) error {
			c := &cutter{Rank: r, all: all, sent: make([]int, len(all)), reported: make(map[note]bool)}
			all[r.World.Rank()] = c
			r.Runtime.Engine().Checkpointer()
			for attempt := range cutAttempts {
				for range r.Rand.IntN(25) {
					if err := c.step(ctx); err != nil {
						return err
					}
				}
				if err := c.cut(ctx, attempt, &saved); err != nil {
					return fmt.Errorf("attempt %d: %w", attempt+1, err)
				}
				if !c.succeeded[attempt] {
					failed.Inc()
				}
			}
			return c.finish(ctx)
		})
		return err
	})
	if ran >= 40 && (saved.Load() == 0 || failed.Load() == 0) {
		t.Errorf("the cuts saved %d messages, and %d ran out of time: both should happen", saved.Load(), failed.Load())
	}
}

func TestADeathEndsACutOnEverySurvivor(t *testing.T) {
	sim.Seeds(t, 100, func(seed uint64) error {
		cfg := sim.Config{Seed: seed, Ranks: 4, Options: []mpi.Option{mpi.WithPipelineLimit(512)}}
		_, err := sim.Run(cfg, func(ctx context.Context, r *sim.Rank) error {
			world := r.World.Internal()
			cuts := r.Runtime.Engine().Checkpointer()
			if r.World.Rank() == int(seed%4) {
				r.Kill(r.Rand.IntN(40), sim.WithProof)
			}
			for {
				mpi.Isend(r.World, make([]byte, longestNote), r.Rand.IntN(4), 0)
				cut, err := cuts.Quiesce(ctx, world.P, pml.CutOptions{})
				if errors.Is(err, mpi.ErrPeerFailed) || errors.Is(err, mpi.ErrPeerClosed) {
					return nil
				} else if err != nil {
					return err
				}
				cut.Resume()
			}
		})
		return err
	})
}
