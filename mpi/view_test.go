package mpi_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

// A scattered is a view of n elements, and the indices that it should have in its memory.
type scattered struct {
	mpi.View[int32]
	memory  []int32
	indices []int
}

// scatter returns a view of n elements, which is a multiple of 6, in memory that is all -1.
func scatter(random *rand.Rand, n int) scattered {
	s := scattered{memory: slices.Repeat([]int32{-1}, 3*n+9)}
	add := func(start, run int) {
		for i := range run {
			s.indices = append(s.indices, start+i)
		}
	}
	switch random.IntN(5) {
	case 0:
		s.View = mpi.Strided(s.memory[2:], 1, n, 0)
		add(2, n)
	case 1:
		run := 1 + random.IntN(3)
		s.View = mpi.Strided(s.memory[1:], n/run, run, run+2)
		for i := range n / run {
			add(1+i*(run+2), run)
		}
	case 2:
		s.indices = random.Perm(n + 9)[:n]
		s.View = mpi.Indexed(s.memory, s.indices, nil)
	case 3:
		var offsets, lengths []int
		for left := n; left > 0; {
			run := min(1+random.IntN(20), left)
			left -= run
			offsets, lengths = append(offsets, 2*left), append(lengths, run)
			add(2*left, run)
		}
		s.View = mpi.Indexed(s.memory, offsets, lengths)
	default:
		s.View = mpi.Subarray(s.memory, []int{n / 6, 3, 5}, []int{n / 6, 2, 3}, []int{0, 1, 1})
		for i := range n / 3 {
			add(i/2*15+(1+i%2)*5+1, 3)
		}
	}
	return s
}

// holding returns the view's memory as it would be with count numbers from first on in the view.
func (s scattered) holding(first, count int) []int32 {
	memory := slices.Repeat([]int32{-1}, len(s.memory))
	for i, at := range s.indices[:count] {
		memory[at] = int32(first + i)
	}
	return memory
}

func once(ctx context.Context, p *mpi.Persistent, started func()) (mpi.Status, error) {
	err := p.Start()
	started()
	status, waitErr := p.Wait(ctx)
	return status, errors.Join(err, waitErr, p.Free())
}

// The ways to receive call started once the sender may go ahead.
var viewReceives = []func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error){
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		started()
		return mpi.RecvView(ctx, c, v, 0, 1)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		r := mpi.IrecvView(c, v, mpi.AnySource, 1)
		started()
		return r.Wait(ctx)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		started()
		if s, err := mpi.Probe[int32](ctx, c, 0, 1); err != nil {
			return s, err
		}
		return mpi.IrecvView(c, v, 0, 1).Wait(ctx)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		return once(ctx, mpi.RecvViewInit(c, v, 0, 1), started)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		started()
		m, s, err := mpi.Mprobe[int32](ctx, c, 0, 1)
		if err != nil {
			return s, err
		}
		return m.RecvView(ctx, v)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], started func()) (mpi.Status, error) {
		started()
		return mpi.SendrecvView(ctx, c, v, mpi.ProcNull, 0, v, 0, 1)
	},
}

var viewSends = []func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], mode mpi.SendMode) error{
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], mode mpi.SendMode) error {
		return mpi.SendView(ctx, c, v, 1, 1, mode)
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], mode mpi.SendMode) error {
		return lastOf2(mpi.IsendView(c, v, 1, 1, mode).Wait(ctx))
	},
	func(ctx context.Context, c *mpi.Comm, v mpi.View[int32], mode mpi.SendMode) error {
		return lastOf2(once(ctx, mpi.SendViewInit(c, v, 1, 1, mode), func() {}))
	},
}

func TestEveryWayToSendAViewMeetsEveryWayToReceiveOne(t *testing.T) {
	lengths := []int{0, 6, 600, 2046, 6006, 17_004} // eager, pipelined and announced
	modes := []mpi.SendMode{mpi.Standard, mpi.Synchronous, mpi.Buffered, mpi.Ready}
	for seed, transports := range []string{"^tcp", "self,tcp"} {
		mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			shapes := rand.New(rand.NewPCG(uint64(seed), uint64(1+c.Rank())))
			for i := range len(viewSends) * len(viewReceives) * len(modes) {
				send, receive, mode := viewSends[i%3], viewReceives[i/3%6], modes[i/18]
				sent := lengths[random.IntN(len(lengths))]
				room := max(sent+6*(random.IntN(4)-1), 0)
				if c.Rank() == 0 {
					v := scatter(shapes, sent)
					copy(v.memory, v.holding(i, sent))
					if err := errors.Join(lastOf2(mpi.Recv(ctx, c, []byte{}, 1, 0)), send(ctx, c, v.View, mode)); err != nil {
						return fmt.Errorf("case %d: %w", i, err)
					}
					continue
				}
				v := scatter(shapes, room)
				s, err := receive(ctx, c, v.View, func() { expectCause(t, mpi.Send(ctx, c, []byte{}, 0, 0), nil) })
				var cause error
				if room < sent {
					cause = mpi.ErrTruncated
				}
				if !errors.Is(err, cause) || s.Count != min(sent, room) || !slices.Equal(v.memory, v.holding(i, s.Count)) {
					return fmt.Errorf("case %d: %d elements into %d gave %+v and error %w, or the wrong memory", i, sent, room, s, err)
				}
			}
			return nil
		}, mpitest.Options(mpi.WithEnv(nil), mpi.WithTransports(transports)))
	}
}

func TestTheModeOfAViewSaysWhenItsSendIsComplete(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	long, short := mpi.Strided(make([]int32, 2*rendezvousLength), rendezvousLength, 1, 2), mpi.Strided(make([]int32, 4), 2, 1, 2)
	persistent := func(c *mpi.Comm, v mpi.View[int32], dest, tag int, mode ...mpi.SendMode) mpi.Request {
		p := mpi.SendViewInit(c, v, dest, tag, mode...)
		expectCause(t, p.Start(), nil)
		return p.Request()
	}
	for _, start := range []func(*mpi.Comm, mpi.View[int32], int, int, ...mpi.SendMode) mpi.Request{mpi.IsendView[int32], persistent} {
		for mode, v := range map[mpi.SendMode]mpi.View[int32]{mpi.Standard: short, mpi.Ready: short, mpi.Synchronous: short, mpi.Buffered: long} {
			r := start(world, v, 0, 0, mode)
			_, done, err := r.Test()
			expectEqual(t, []any{mode, done, err}, []any{mode, mode != mpi.Synchronous, nil})
			expectCause(t, mpi.WaitAll(ctx, mpi.Irecv(world, make([]int32, v.Len()), 0, 0), r), nil)
		}
	}
	expectCause(t, world.Runtime().SetSendBuffer(mpi.BsendOverhead+7), nil)
	expectCause(t, mpi.SendView(ctx, world, short, 0, 0, mpi.Buffered), mpi.ErrBufferFull)
	expectCause(t, mpi.SendView(ctx, world, short, 0, 0, mpi.Ready+1), mpi.ErrInvalid, "no mode")
	expectCause(t, mpi.SendViewInit(world, short, 0, 0, mpi.Ready, mpi.Ready).Start(), mpi.ErrInvalid, "one mode")
}

func TestSendrecvViewSendsWhatWasThereBefore(t *testing.T) {
	onRanks(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		random, other := rand.New(rand.NewPCG(1, uint64(c.Rank()))), 1-c.Rank()
		for i := range 20 {
			n := []int{6, 20_004}[i%2]
			v := scatter(random, n)
			copy(v.memory, v.holding(100*c.Rank(), n))
			s, err := mpi.SendrecvView(ctx, c, v.View, other, 0, v.View, other, 0)
			if err != nil || s.Count != n || !slices.Equal(v.memory, v.holding(100*other, n)) {
				return fmt.Errorf("round %d gave %+v and error %w, or the wrong memory", i, s, err)
			}
		}
		return nil
	})
}

func TestAPersistentViewCarriesWhatItHoldsAtEachStart(t *testing.T) {
	ctx, world, random := t.Context(), soleRank(t), rand.New(rand.NewPCG(1, 2))
	for _, mode := range []mpi.SendMode{mpi.Standard, mpi.Synchronous, mpi.Buffered} {
		for _, n := range []int{6, 9000} {
			out, in := scatter(random, n), scatter(random, n)
			send, recv := mpi.SendViewInit(world, out.View, 0, 0, mode), mpi.RecvViewInit(world, in.View, 0, 0)
			for round := range 4 {
				copy(out.memory, out.holding(round, n))
				order := []*mpi.Persistent{send, recv, send}[round%2:][:2]
				expectCause(t, errors.Join(mpi.StartAll(order...), mpi.WaitAll(ctx, send.Request(), recv.Request())), nil)
				expectEqual(t, slices.Equal(in.memory, in.holding(round, n)), true)
			}
		}
	}
}

func TestAViewThatReceivesNothingIsNotTouched(t *testing.T) {
	ctx, world := t.Context(), soleRank(t)
	memory := []int32{1, 2, 3, 4}
	v := mpi.Strided(memory, 2, 1, 2)
	recv := mpi.RecvViewInit(world, v, 0, 0)
	expectCause(t, errors.Join(recv.Start(), mpi.Send(ctx, world, []int32{7, 8}, 0, 0), lastOf2(recv.Wait(ctx))), nil)
	clear(memory)
	expectCause(t, recv.Start(), nil)
	expectCause(t, lastOf2(recv.Wait(endedContext(t))), context.Canceled)
	expectCause(t, errors.Join(recv.Start(), mpi.Send(ctx, world, []float32{7, 8}, 0, 0), lastOf2(recv.Wait(ctx))), mpi.ErrType)
	expectEqual(t, memory, []int32{0, 0, 0, 0})

	expectCause(t, mpi.Send(ctx, world, []int32{5, 6}, 0, 0), nil)
	m, _, err := mpi.Mprobe[int32](ctx, world, 0, 0)
	expectCause(t, err, nil)
	expectCause(t, lastOf2(m.RecvView(ctx, mpi.Indexed(memory, []int{1, 1}, nil))), mpi.ErrInvalid, "overlap")
	expectCause(t, lastOf2(m.RecvView(ctx, v)), nil)
	expectCause(t, lastOf2(m.RecvView(ctx, mpi.Strided(memory[1:], 2, 1, 2))), mpi.ErrInvalid, "already")
	expectCause(t, lastOf2(mpi.Message[int32]{}.RecvView(ctx, v)), nil)
	expectEqual(t, memory, []int32{5, 0, 6, 0})
}

func TestViewsAllocateNothing(t *testing.T) {
	const n = 40
	ctx, world := t.Context(), soleRank(t)
	cube, packed := make([]float64, n*n*n), make([]float64, n)
	out, in := mpi.Indexed(cube, []int{9, 1, 5}, nil), mpi.Strided(cube[2:], n, 1, n)
	send, recv := mpi.SendViewInit(world, out, 0, 0), mpi.RecvViewInit(world, in, 0, 0)
	for name, round := range map[string]func() error{
		"nonblocking": func() error {
			return mpi.WaitAll(ctx, mpi.IrecvView(world, in, 0, 0), mpi.IsendView(world, out, 0, 0, mpi.Synchronous))
		},
		"made anew": func() error {
			row := mpi.Subarray(cube, []int{n, n, n}, []int{1, n, 1}, []int{1, 0, 1})
			return mpi.WaitAll(ctx, mpi.IsendView(world, row, 0, 0), mpi.IrecvView(world, mpi.Strided(cube, n, 1, n), 0, 0))
		},
		"persistent": func() error {
			return errors.Join(mpi.StartAll(recv, send), mpi.WaitAll(ctx, recv.Request(), send.Request()))
		},
		"blocking": func() error {
			return errors.Join(mpi.SendView(ctx, world, out, 0, 0), lastOf2(mpi.RecvView(ctx, world, in, 0, 0)))
		},
		"SendrecvView": func() error { return lastOf2(mpi.SendrecvView(ctx, world, in, 0, 0, in, 0, 0)) },
		"Pack": func() error {
			in.Unpack(packed[:out.Pack(packed)])
			return nil
		},
	} {
		// The average is rounded down, which forgives the race detector for emptying a sync.Pool now and then.
		if n := testing.AllocsPerRun(200, func() { expectCause(t, round(), nil) }); n != 0 {
			t.Errorf("%s: %v allocations in a round", name, n)
		}
	}
}

func TestViewsPackElementsOfAnyType(t *testing.T) {
	words, packed := []string{"a", "b", "c", "d", "e"}, make([]string, 2)
	v := mpi.Indexed(words, []int{4, 1}, []int{1, 2})
	expectEqual(t, []any{v.Pack(packed), packed}, []any{2, []string{"e", "b"}})
	expectEqual(t, []any{v.Unpack([]string{"x", "y", "z", "!"}), words}, []any{3, []string{"a", "y", "z", "d", "x"}})
	empty := mpi.Strided(make([]struct{}, 9), 3, 1, 3)
	expectEqual(t, []int{empty.Pack(make([]struct{}, 2)), empty.Unpack(make([]struct{}, 4))}, []int{2, 3})
}

func TestAViewPacksAndUnpacksInItsOwnMemory(t *testing.T) {
	inPlace(t, func(i int) byte { return byte(i) })
	inPlace(t, func(i int) int32 { return int32(i) })
	inPlace(t, func(i int) string { return fmt.Sprint(i) })
}

// inPlace closes the gaps between the rows of a matrix, and opens them again.
func inPlace[T comparable](t *testing.T, element func(int) T) {
	t.Helper()
	const rows = 6
	for width := 1; width <= 40; width++ {
		matrix := make([]T, rows*(width+1))
		for i := range matrix {
			matrix[i] = element(i)
		}
		v := mpi.Strided(matrix, rows, width, width+1)
		want, got := make([]T, v.Len()), make([]T, v.Len())
		v.Pack(want)
		if n := v.Pack(matrix); !slices.Equal(matrix[:n], want) {
			t.Fatalf("rows of %d of %T were packed as %v, not %v", width, want[0], matrix[:n], want)
		}
		copy(matrix, want)
		if n := v.Unpack(matrix); n != v.Pack(got) || !slices.Equal(got, want) {
			t.Fatalf("rows of %d of %T were unpacked as %v, not %v", width, want[0], got, want)
		}
	}
}
