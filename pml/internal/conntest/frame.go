package conntest

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A Frame is a frame that a module has accepted. To damage it, change its Header or its Payload.
type Frame struct {
	From, To, Rail int
	// Prefix is as it was sent.
	wire.Prefix
	Header  wire.Header
	Payload []byte
	// Bulk says that the payload is delivered straight into place.
	Bulk bool

	net *Network
	// borrower is the module that has borrowed lent, until it hands token back.
	borrower     *Module
	lent, asLent []byte
	token        btl.Token
}

// String describes the frame for a test's failure.
func (f *Frame) String() string {
	return fmt.Sprintf("%v(%d to %d on rail %d, %d bytes)", f.Kind, f.From, f.To, f.Rail, len(f.Payload))
}

// Deliver hands the frame to its receiver, which then sends what is due. A second call repeats the frame.
func (f *Frame) Deliver() {
	f.Drop()
	f.Receive(func(s btl.Sink) {
		if !f.Bulk {
			s.Frame(f.From, f.Header, f.Payload)
			return
		}
		copy(s.Place(f.From, f.Header, len(f.Payload)), f.Payload)
		s.Placed(f.From, f.Header, len(f.Payload))
	})
}

// DeliverPart puts the first bytes of a bulk frame in place. The frame is still held.
func (f *Frame) DeliverPart(stored int) {
	f.Receive(func(s btl.Sink) {
		copy(s.Place(f.From, f.Header, len(f.Payload)), f.Payload[:stored])
		s.Placing(f.From, f.Header, len(f.Payload), stored)
	})
}

// Receive has the receiving module make calls to its sink, unless it no longer hears the sender.
func (f *Frame) Receive(calls func(btl.Sink)) {
	m := f.net.Ranks[f.To].Modules[f.Rail]
	if !m.rank.Stopped && !m.removed[f.From] {
		m.inPoll(calls)
	}
}

// Drop loses the frame, and tells nobody. A payload that was borrowed is handed back.
func (f *Frame) Drop() {
	n := f.net
	if i := slices.Index(n.held, f); i >= 0 {
		n.held = slices.Delete(n.held, i, i+1)
	}
	if m := f.borrower; m != nil {
		f.borrower = nil
		if !bytes.Equal(f.lent, f.asLent) {
			n.tb.Errorf("the payload of %v was changed while it was lent", f)
		}
		m.sink.Done(f.token, nil)
	}
}

// Damage flips a bit of the payload's last byte, or of the header's if there is no payload.
func (f *Frame) Damage() *Frame {
	b := f.Payload
	if len(b) == 0 {
		b = f.Header
	}
	b[len(b)-1] ^= 1
	return f
}
