package protocol

import (
	"context"
	"sync"
	"time"
)

// A Line leads from the root to a launcher, or back. Messages arrive once each and in order.
type Line interface {
	// Send never waits.
	Send(*Parcel)
	// Flush waits until all that was sent has arrived, or cannot.
	Flush(context.Context)
	// Pause says whether the other end may be suspended, so that its silence means nothing.
	Pause(bool)
	// InTouch reports whether the other end has been heard of late.
	InTouch() bool
	// Ahead returns by how much the other end's monotonic clock is ahead.
	Ahead() time.Duration
	// Close ends the line in good order, which tells the other end that this one's ranks have gone.
	Close()
	// Abandon ends it without a word.
	Abandon()
}

// A Parcel is a message that is encoded once, however many lines need its bytes.
type Parcel struct {
	Message Message
	Bytes   func() []byte
}

// Wrap returns a message as a Parcel. It must not change afterwards.
func Wrap(m Message) *Parcel {
	return &Parcel{m, sync.OnceValue(func() []byte { return Encode(m) })}
}

// Direct is a Line within one process.
type Direct struct{ Deliver func(Message) }

// Send implements Line.
func (d Direct) Send(p *Parcel) { d.Deliver(p.Message) }

// Flush implements Line.
func (Direct) Flush(context.Context) {}

// Pause implements Line.
func (Direct) Pause(bool) {}

// InTouch implements Line.
func (Direct) InTouch() bool { return true }

// Ahead implements Line.
func (Direct) Ahead() time.Duration { return 0 }

// Close implements Line.
func (Direct) Close() {}

// Abandon implements Line.
func (Direct) Abandon() {}
