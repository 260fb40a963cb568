package schedule

import "slices"

// A Builder writes a schedule. An algorithm calls it as if each step were done at once, and the
// builder adds the waits: a step that touches the memory of a message waits for that message first.
//
// An algorithm must not count on a send being buffered.
type Builder struct {
	s *Schedule

	underWay []message
	inSpace  []int   // how many of those lie in each space
	spare    []int32 // the indexes that are free again
	started  Message

	top int // of the scratch in use
	posts
}

// A Message names one that has been started. The zero Message is none.
type Message int

type message struct {
	name     Message
	index    int32
	span     Span
	incoming bool
}

// Reset starts to write over s, for a call that has so many blocks.
func (b *Builder) Reset(s *Schedule, blocks int) {
	*s = Schedule{Steps: s.Steps[:0], Spaces: int(FirstBlock) + blocks}
	inSpace := slices.Grow(b.inSpace[:0], s.Spaces)[:s.Spaces]
	clear(inSpace)
	*b = Builder{s: s, underWay: b.underWay[:0], inSpace: inSpace, spare: b.spare[:0]}
}

// Finish ends the schedule.
func (b *Builder) Finish() {
	b.WaitAll()
	b.s = nil
}

// Steps returns the number of steps so far.
func (b *Builder) Steps() int { return len(b.s.Steps) }

// Scratch returns n bytes that are aligned for any type.
func (b *Builder) Scratch(n int) Span {
	const cacheLine = 64
	span := Span{Scratch, b.top, n}
	b.top += (n + cacheLine - 1) &^ (cacheLine - 1)
	b.s.Scratch = max(b.s.Scratch, b.top)
	return span
}

// Mark returns a mark for Rewind.
func (b *Builder) Mark() int { return b.top }

// Rewind takes back the scratch that has been given out since a mark.
func (b *Builder) Rewind(mark int) { b.top = mark }

// Send starts to send a span.
func (b *Builder) Send(s Span, dest int) Message {
	b.read(s)
	return b.start(Step{Action: Send, Peer: int32(dest), A: s}, s)
}

// Recv starts to receive the next message from a rank, which must fill the span.
func (b *Builder) Recv(s Span, source int) Message {
	b.write(s)
	return b.start(Step{Action: Recv, Peer: int32(source), Dst: s}, s)
}

// Exchange sends and receives at once, and waits for the receive.
func (b *Builder) Exchange(out Span, dest int, in Span, source int) {
	b.write(in)
	b.Send(out, dest)
	b.Wait(b.Recv(in, source))
}

func (b *Builder) start(step Step, s Span) Message {
	if n := len(b.spare); n > 0 {
		step.Index, b.spare = b.spare[n-1], b.spare[:n-1]
	} else {
		step.Index = int32(b.s.Messages)
		b.s.Messages++
	}
	b.started++
	b.underWay = append(b.underWay, message{b.started, step.Index, s, step.Action != Send})
	b.inSpace[s.Space]++
	b.add(step)
	return b.started
}

// Wait waits for a message, unless that has been done. It is needed only where the memory does not
// show the dependence, as for an empty message.
func (b *Builder) Wait(name Message) { b.waitIf(func(m *message) bool { return m.name == name }) }

// Last returns the last message that has been started.
func (b *Builder) Last() Message { return b.started }

// WaitAfter waits for every message that has been started after the given one.
func (b *Builder) WaitAfter(name Message) { b.waitIf(func(m *message) bool { return m.name > name }) }

// WaitAll waits for every message that has been started.
func (b *Builder) WaitAll() { b.WaitAfter(0) }

// Limit waits for all but the last n messages that have been started.
func (b *Builder) Limit(n Message) { b.waitIf(func(m *message) bool { return m.name <= b.started-n }) }

func (b *Builder) waitIf(due func(*message) bool) {
	kept := b.underWay[:0]
	for i := range b.underWay {
		m := &b.underWay[i]
		if !due(m) {
			kept = append(kept, *m)
			continue
		}
		b.add(Step{Action: Wait, Index: m.index})
		b.spare = append(b.spare, m.index)
		b.inSpace[m.span.Space]--
	}
	b.underWay = kept
}

// read and write wait until a span may be read or written.
func (b *Builder) read(s Span) {
	if b.contested(s) {
		b.waitIf(func(m *message) bool { return m.incoming && m.span.Overlaps(s) })
	}
}

func (b *Builder) write(s Span) {
	if b.contested(s) {
		b.waitIf(func(m *message) bool { return m.span.Overlaps(s) })
	}
}

func (b *Builder) contested(s Span) bool {
	return int(s.Space) < len(b.inSpace) && b.inSpace[s.Space] > 0
}

// Copy copies src to dst, which is as long. The two may overlap.
func (b *Builder) Copy(dst, src Span) {
	if dst == src || dst.Length == 0 {
		return
	}
	b.read(src)
	b.write(dst)
	if n := len(b.s.Steps); n > 0 && dst.Space != src.Space {
		if last := &b.s.Steps[n-1]; last.Action == Copy && dst.follows(last.Dst) && src.follows(last.A) {
			last.Dst.Length += dst.Length
			last.A.Length += dst.Length
			return
		}
	}
	b.add(Step{Action: Copy, Dst: dst, A: src})
}

// Reduce sets dst to lower∘higher. It is one of the two, or overlaps neither.
func (b *Builder) Reduce(dst, lower, higher Span) {
	if dst.Length == 0 {
		return
	}
	b.read(lower)
	b.read(higher)
	b.write(dst)
	b.add(Step{Action: Reduce, Dst: dst, A: lower, B: higher})
}

func (b *Builder) add(s Step) { b.s.Steps = append(b.s.Steps, s) }
