package value

import (
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
)

// A Sink takes an encoding piece by piece, as it is made.
type Sink interface {
	// Copy takes bytes that will change once it has returned.
	Copy(p []byte) error
	// Borrow takes bytes that stay as they are for as long as the value does.
	Borrow(p []byte) error
}

const (
	// minLoan is the least memory that is worth leaving where it lies.
	minLoan = 1 << 10
	// maxHeld is the most that an output holds back from its sink.
	maxHeld = 64 << 10
)

// An output takes what an encoder writes. It copies short pieces, and leaves long ones where
// they lie. With a sink it passes both on as it goes, and without one it keeps them for join.
// Its writes fail when there is no memory, where those of a bytes.Buffer would end the process.
type output struct {
	sink  Sink
	held  *Buffer
	loans []loan
	size  int // of all that it has been given
}

// A loan is memory of the value, which belongs after so many of the held bytes.
type loan struct {
	after   int
	memory  []byte
	padding *layout.Padding
}

func (o *output) open(sink Sink) (err error) {
	*o = output{sink: sink, loans: o.loans[:0]}
	o.held, err = NewBuffer(0)
	return err
}

// close lets go of the value and of the sink.
func (o *output) close() {
	o.held.Release()
	clear(o.loans)
	*o = output{loans: o.loans[:0]}
}

// extend returns room for n more bytes.
func (o *output) extend(n int) ([]byte, error) {
	if n > cap(o.held.Bytes)-len(o.held.Bytes) {
		if err := o.makeRoom(n); err != nil {
			return nil, err
		}
	}
	had := len(o.held.Bytes)
	o.held.Bytes = o.held.Bytes[:had+n]
	o.size += n
	return o.held.Bytes[had:], nil
}

func (o *output) makeRoom(n int) error {
	if o.sink != nil && len(o.held.Bytes)+n > maxHeld {
		if err := o.flush(); err != nil || n <= cap(o.held.Bytes) {
			return err
		}
	}
	had := o.held.Bytes
	larger, err := NewBuffer(max(len(had)+n, 2*len(had)))
	if err != nil {
		return err
	}
	larger.Bytes = larger.Bytes[:copy(larger.Bytes, had)]
	o.held.Release()
	o.held = larger
	return nil
}

// flush passes the held bytes to the sink.
func (o *output) flush() error {
	had := o.held.Bytes
	if len(had) == 0 {
		return nil
	}
	o.held.Bytes = had[:0]
	return o.sink.Copy(had)
}

func (o *output) Write(p []byte) (int, error) {
	if o.sink != nil && len(p) > maxHeld {
		o.size += len(p)
		if err := o.flush(); err != nil {
			return 0, err
		}
		return len(p), o.sink.Copy(p)
	}
	room, err := o.extend(len(p))
	return copy(room, p), err
}

func (o *output) WriteByte(b byte) error {
	room, err := o.extend(1)
	if err == nil {
		room[0] = b
	}
	return err
}

// lend adds memory of the value, as if its padding were zero.
func (o *output) lend(memory []byte, padding *layout.Padding) error {
	if len(memory) < minLoan {
		room, err := o.extend(len(memory))
		padding.Copy(room, memory)
		return err
	}
	o.size += len(memory)
	if o.sink == nil {
		o.loans = append(o.loans, loan{len(o.held.Bytes), memory, padding})
		return nil
	}
	if err := o.flush(); err != nil {
		return err
	}
	if padding == nil {
		return o.sink.Borrow(memory)
	}
	for _, chunk := range padding.Chunks(memory) {
		if err := o.sink.Copy(chunk); err != nil {
			return err
		}
	}
	return nil
}

// join returns all that an output without a sink was given, after a prefix. It is the last
// call before close.
func (o *output) join(prefix []byte) (*Buffer, error) {
	held := o.held
	if len(prefix) == 0 && len(o.loans) == 0 {
		o.held = nil
		return held, nil
	}
	whole, err := NewBuffer(len(prefix) + o.size)
	if err != nil {
		return nil, err
	}
	n, done := copy(whole.Bytes, prefix), 0
	for _, l := range o.loans {
		n += copy(whole.Bytes[n:], held.Bytes[done:l.after])
		n += l.padding.Copy(whole.Bytes[n:], l.memory)
		done = l.after
	}
	copy(whole.Bytes[n:], held.Bytes[done:])
	return whole, nil
}

// alignment returns the filler that must come first for the receiver to be able to keep
// a slice in the message's own memory, or nil if there is no such slice or no need.
func (o *output) alignment() []byte {
	lent := 0
	for _, l := range o.loans {
		if worthKeeping(len(l.memory), o.size) {
			return fillerBefore(lent + l.after)
		}
		lent += len(l.memory)
	}
	return nil
}
