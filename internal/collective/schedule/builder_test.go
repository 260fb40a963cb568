package schedule

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

func build(write func(*Builder)) *Schedule {
	var b Builder
	s := new(Schedule)
	b.Reset(s, 0)
	write(&b)
	b.Finish()
	return s
}

// spell names the steps, with the message or the place of each that has one.
func spell(s *Schedule) string {
	var words []string
	for _, step := range s.Steps {
		word := [...]string{"send", "recv", "recvpost", "wait", "copy", "reduce", "reserve", "publish", "take", "release"}[step.Action]
		if step.Action != Copy && step.Action != Reduce && step.Action != Reserve {
			word += fmt.Sprint(step.Index)
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

func TestTheBuilderWaitsOnlyWhereItMust(t *testing.T) {
	low, middle, high, other := Span{Out, 0, 8}, Span{Out, 7, 8}, Span{Out, 8, 8}, Span{In, 0, 8}
	for name, test := range map[string]struct {
		write func(*Builder)
		want  string
	}{
		"reading what is sent":     {func(b *Builder) { b.Send(low, 1); b.Send(low, 2); b.Copy(other, low) }, "send0 send1 copy wait0 wait1"},
		"writing what is sent":     {func(b *Builder) { b.Send(low, 1); b.Copy(middle, other) }, "send0 wait0 copy"},
		"sending what is received": {func(b *Builder) { b.Recv(low, 1); b.Send(middle, 2) }, "recv0 wait0 send0 wait0"},
		"receiving twice":          {func(b *Builder) { b.Recv(low, 1); b.Recv(middle, 2) }, "recv0 wait0 recv0 wait0"},
		"spans that only touch":    {func(b *Builder) { b.Recv(low, 1); b.Recv(high, 2); b.Send(other, 3) }, "recv0 recv1 send2 wait0 wait1 wait2"},
		"both operands":            {func(b *Builder) { b.Recv(low, 1); b.Recv(high, 2); b.Reduce(other, high, low) }, "recv0 recv1 wait1 wait0 reduce"},
		"an exchange":              {func(b *Builder) { b.Exchange(low, 1, high, 1) }, "send0 recv1 wait1 wait0"},
		"an empty message":         {func(b *Builder) { b.Recv(low.Part(9, 1), 1); b.Send(low, 2) }, "recv0 send1 wait0 wait1"},
		"a second wait":            {func(b *Builder) { m := b.Send(low, 1); b.Wait(m); b.Send(low, 2); b.Wait(m); b.Copy(other, low) }, "send0 wait0 send0 copy wait0"},
		"a limit":                  {func(b *Builder) { b.Send(low, 1); b.Send(low, 2); b.Limit(1); b.Send(low, 3) }, "send0 send1 wait0 send0 wait1 wait0"},
		"the later ones":           {func(b *Builder) { m := b.Send(low, 1); b.Send(low, 2); b.WaitAfter(m) }, "send0 send1 wait1 wait0"},
		"nothing to do":            {func(b *Builder) { b.Copy(low, low); b.Reduce(Span{}, Span{}, Span{}) }, ""},
		"copies that join":         {func(b *Builder) { b.Copy(low, other); b.Copy(high, Span{In, 8, 8}) }, "copy"},
		"copies within a space":    {func(b *Builder) { b.Copy(high, low); b.Copy(Span{Out, 16, 8}, high) }, "copy copy"},
		"scratch that is given out again": {func(b *Builder) {
			mark := b.Mark()
			b.Send(b.Scratch(1), 1)
			b.Recv(b.Scratch(1), 1)
			b.Rewind(mark)
			b.Copy(b.Scratch(8), low)
		}, "send0 recv1 wait0 copy wait1"},
		"posts on a board": {func(b *Builder) {
			b.UseNode([]int{4, 5, 6}, 0, true)
			b.Recv(low, 9)
			b.Post(low, Everybody)
			b.Copy(high, b.Take(2, 8))
			b.Release(2)
		}, "recv0 wait0 reserve copy publish-1 take2 copy release2"},
		"posts without one": {func(b *Builder) {
			b.UseNode([]int{4, 5, 6}, 0, false)
			b.Post(low, Everybody)
			b.Copy(high, b.Take(2, 8))
			b.Release(2)
		}, "copy send0 send1 recvpost2 wait2 copy wait0 wait1"},
	} {
		if got := spell(build(test.write)); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}

func TestNoStepTouchesTheMemoryOfAMessage(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		span := func() Span { return Span{Space(random.IntN(3)), random.IntN(24), 4} }
		s := build(func(b *Builder) {
			for range 40 {
				[]func(){
					func() { b.Send(span(), 1) }, func() { b.Recv(span(), 1) }, func() { b.Copy(span(), span()) },
					func() { b.Reduce(span(), span(), span()) }, func() { b.Limit(6) },
				}[random.IntN(5)]()
			}
		})
		underWay := make(map[int32]Step)
		for i, step := range s.Steps {
			_, open := underWay[step.Index]
			if step.Action <= Wait && (open != (step.Action == Wait) || int(step.Index) >= s.Messages) {
				t.Fatalf("seed %d: step %d misuses message %d: %s", seed, i, step.Index, spell(s))
			}
			for _, m := range underWay {
				if step.Dst.Overlaps(m.A) || step.Dst.Overlaps(m.Dst) || step.A.Overlaps(m.Dst) || step.B.Overlaps(m.Dst) {
					t.Fatalf("seed %d: step %d, %+v, touches the message %+v", seed, i, step, m)
				}
			}
			if step.Action == Wait {
				delete(underWay, step.Index)
			} else if step.Action < Wait {
				underWay[step.Index] = step
			}
		}
		if len(underWay) > 0 {
			t.Fatalf("seed %d: the schedule ends with %d messages under way", seed, len(underWay))
		}
	}
}

func TestALinkIsNeededUntilItsLastStep(t *testing.T) {
	s := build(func(b *Builder) {
		b.UseNode([]int{0, 1}, 0, true)
		b.Send(Span{In, 0, 8}, 1)
		b.Post(Span{In, 0, 8}, 1)
		b.Take(1, 8)
		b.Release(1)
	})
	for link, last := range map[Link]int{{Send, 1}: 0, {Publish, 0}: 3, {Take, 1}: 5, {Recv, 1}: -1, {Send, 2}: -1} {
		for next := range s.Steps {
			if got := s.Needs(link, next); got != (next <= last) {
				t.Errorf("%s needs %v from step %d on: %t", spell(s), link, next, got)
			}
		}
	}
}
