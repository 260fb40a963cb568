package mpi

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/railyard-mpi/railyard/internal/collective"
	"github.com/railyard-mpi/railyard/internal/collective/algorithm"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// An Algorithm is a program's own way of carrying out one collective, in all three of its forms.
type Algorithm struct {
	// Collective is Barrier, Bcast, Reduce, Allreduce, ReduceScatter, Scan, Exscan, Gather, Scatter,
	// Allgather or Alltoall, in any case.
	Collective string
	// Name is what traces and status reports show.
	Name string
	// Plan writes this rank's part in a call. It returns false, on all ranks alike, to leave the call
	// to the built-in algorithms. What it writes serves later calls of the same shape too, so it must
	// depend on nothing but what s tells. It must not communicate.
	Plan func(s *Schedule) bool
}

// WithAlgorithm has a collective use a program's own algorithm, on every communicator of one group.
// Every rank must give the same. It comes before [WithCollectives] and [WithReproducible], and also
// serves the calls that are built on that collective, such as [BcastValue]. It is not asked about a
// call that moves no elements, or whose blocks vary in length.
func WithAlgorithm(a Algorithm) Option {
	return Option{func(o *options) { o.algorithms = append(o.algorithms, a) }}
}

func (rt *Runtime) configureCollectives() error {
	s, chosen := rt.forCollectives, rt.life.Settings()
	s.Forced, s.Reproducible = chosen.Forced, chosen.Bool(settings.Reproducible)
	for _, a := range rt.algorithms {
		kind, err := algorithm.Tunable(a.Collective)
		if err == nil && (a.Name == "" || a.Plan == nil) {
			err = errors.New("it needs a Name and a Plan")
		}
		if err != nil {
			return invalidf("WithAlgorithm: %w", err)
		}
		s.Supplied[kind] = &collective.Supplied{Name: a.Name, Plan: a.plan}
	}
	rt.collectives = collective.NewConfig(s)
	return nil
}

func (a Algorithm) plan(b *schedule.Builder, c *algorithm.Call, at *algorithm.Placement) (bool, error) {
	s := &Schedule{b: b, call: c.Shape, at: at, rank: at.Rank, size: at.Size}
	accepted := a.Plan(s)
	s.b = nil
	return accepted, s.err
}

// A Schedule is one rank's part in a collective, as an [Algorithm] writes it: a list of steps on
// spans of memory. The steps take effect in order. Sends and receives go on meanwhile, and a step
// that touches the memory of one waits for it first.
//
// Two ranks' messages match in the order in which they are written. A send may wait for its
// receive, so post the receives of a round before anything that waits for its sends. A step with bad
// arguments fails the collective with ErrInvalid. A receive that no rank sends to waits, as [Recv] would.
type Schedule struct {
	b          *schedule.Builder // nil once Plan has returned
	call       algorithm.Shape
	rank, size int
	at         *algorithm.Placement
	err        error
}

// A Span is a run of a collective's elements. The zero Span is empty.
type Span struct {
	bytes schedule.Span
	unit  int
	// outside says that it comes from a Slice beyond the ends of a span.
	outside bool
}

// Len returns the number of elements.
func (s Span) Len() int { return s.bytes.Length / max(s.unit, 1) }

// Slice returns the elements from lo up to hi. Unless 0 <= lo <= hi <= Len, a step on the result
// fails the collective.
func (s Span) Slice(lo, hi int) Span {
	if s.outside || lo < 0 || hi < lo || hi > s.Len() {
		return Span{outside: true}
	}
	return Span{bytes: s.bytes.Part(lo*s.unit, (hi-lo)*s.unit), unit: s.unit}
}

// Rank returns the caller's rank.
func (s *Schedule) Rank() int { return s.rank }

// Size returns the number of ranks.
func (s *Schedule) Size() int { return s.size }

// Root returns that of the call, or 0 if it has none.
func (s *Schedule) Root() int { return s.call.Root }

// Node returns the number of a rank's node. The nodes are numbered from 0, in the order of their
// first ranks.
func (s *Schedule) Node(rank int) int {
	if !s.hasRank(rank) {
		return 0
	}
	return s.at.Node(rank)
}

// In returns the call's send, which must not be written. It is empty where the call has none. It
// never overlaps Out, even if the program works in place.
func (s *Schedule) In() Span { return Span{bytes: s.call.In, unit: s.call.Unit} }

// Out returns the call's recv, or the buf of a broadcast.
func (s *Schedule) Out() Span { return Span{bytes: s.call.Out, unit: s.call.Unit} }

// Scratch returns room for n elements.
func (s *Schedule) Scratch(n int) Span {
	if !s.sound(n >= 0 && n <= (maxAllocation-s.used())/max(s.call.Unit, 1), "scratch for %d more elements cannot be had", n) {
		return Span{}
	}
	return Span{bytes: s.b.Scratch(n * s.call.Unit), unit: s.call.Unit}
}

func (s *Schedule) used() int {
	if s.b == nil {
		return 0
	}
	return s.b.Mark()
}

// Send starts to send a span to a rank.
func (s *Schedule) Send(span Span, dest int) {
	if s.hasRank(dest) && s.holds(span) {
		s.b.Send(span.bytes, dest)
	}
}

// Recv starts to receive a rank's next message, which must fill the span.
func (s *Schedule) Recv(span Span, source int) {
	if s.hasRank(source) && s.writable(span) {
		s.b.Recv(span.bytes, source)
	}
}

// Wait waits for every message so far. It is needed where no memory shows the order, as in a barrier.
func (s *Schedule) Wait() {
	if s.sound(true, "") {
		s.b.WaitAll()
	}
}

// Copy copies src to dst, which is as long.
func (s *Schedule) Copy(dst, src Span) {
	if s.writable(dst) && s.holds(src) && s.sound(dst.Len() == src.Len(), "%d elements are copied to %d", src.Len(), dst.Len()) {
		s.b.Copy(dst.bytes, src.bytes)
	}
}

// Reduce combines two spans into dst by the call's [Op]. lower has the operands of lower ranks. The
// three are equally long, and dst is one of the two or overlaps neither.
func (s *Schedule) Reduce(dst, lower, higher Span) {
	fits := func(operand Span) bool {
		return s.holds(operand) && s.sound(operand.Len() == dst.Len() && (operand == dst || !operand.bytes.Overlaps(dst.bytes)),
			"the spans of a reduction differ in length, or overlap in part")
	}
	k := s.call.Kind
	if s.sound(k.Regroups() || k == algorithm.Scan || k == algorithm.Exscan, "%v has no operation to reduce by", k) && s.writable(dst) && fits(lower) && fits(higher) {
		s.b.Reduce(dst.bytes, lower.bytes, higher.bytes)
	}
}

// sound reports whether the schedule is still sound, and notes the first reason why not.
func (s *Schedule) sound(ok bool, format string, args ...any) bool {
	if !ok {
		s.err = cmp.Or(s.err, fmt.Errorf(format, args...))
	}
	return s.err == nil && s.b != nil
}

func (s *Schedule) hasRank(rank int) bool {
	return s.sound(rank >= 0 && rank < s.size, "rank %d is not from 0 to %d", rank, s.size-1)
}

// holds refuses a span that is out of range, as one from another schedule may be.
func (s *Schedule) holds(span Span) bool {
	length := map[schedule.Space]int{schedule.In: s.call.In.Length, schedule.Out: s.call.Out.Length, schedule.Scratch: s.used()}[span.bytes.Space]
	return s.sound(!span.outside, "a span has been sliced beyond its ends") &&
		s.sound(span == Span{} || span.unit == s.call.Unit && span.bytes.Offset+span.bytes.Length <= length, "a span is not of this schedule")
}

func (s *Schedule) writable(span Span) bool {
	return s.holds(span) && s.sound(!span.bytes.Overlaps(s.call.In), "In is written to")
}
