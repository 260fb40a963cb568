package stream

import "github.com/railyard-mpi/railyard/btl"

const (
	// inlineLimit is the longest payload to copy in beside its header, which is
	// cheaper than giving the kernel two pieces.
	inlineLimit = 2 << 10
	// gatherPayload is the longest payload to hold back for Frame.More, and
	// gatherLimit is how much is gathered for one write.
	gatherPayload, gatherLimit = 8 << 10, 32 << 10
	// remainderLimit is the longest rest of a payload that is copied, and not
	// borrowed, after a write that fell short.
	remainderLimit = 16 << 10
	// ownLimit is the capacity of a buffer that an idle outbox may keep.
	ownLimit = 1<<minClass + slack
)

// An outbox holds the bytes that a connection has accepted and not yet written:
// first buf[sent:], then loan. It takes no frame while it has a loan.
type outbox struct {
	shelf *shelf
	buf   []byte
	sent  int
	loan  []byte
}

func (o *outbox) size() int { return len(o.buf) - o.sent + len(o.loan) }

// add takes a frame, whose payload it copies or borrows, and reports whether the
// write can wait for more.
func (o *outbox) add(f *btl.Frame) (gathering bool) {
	n := len(f.Payload)
	if n > inlineLimit && (!f.More || n > gatherPayload) {
		o.buf = appendHead(o.shelf.grow(o.buf, headSize), f)
		o.loan = f.Payload
		return false
	}
	o.buf = append(appendHead(o.shelf.grow(o.buf, headSize+n), f), f.Payload...)
	return f.More && len(o.buf) < gatherLimit
}

// addGoodbye ends the stream. The outbox must have no loan.
func (o *outbox) addGoodbye() { o.buf = appendGoodbye(o.shelf.grow(o.buf, prefixSize)) }

// writeTo makes one write.
func (o *outbox) writeTo(w wire) error {
	own := o.buf[o.sent:]
	n, err := w.write(own, o.loan)
	if n < len(own) {
		o.sent += n
		return err
	}
	o.loan = o.loan[n-len(own):]
	if len(o.loan) == 0 {
		o.loan = nil
	}
	o.buf, o.sent = o.buf[:0], 0
	if cap(o.buf) > ownLimit {
		o.shelf.put(o.buf)
		o.buf = nil
	}
	return err
}

// settle copies what is left of the loan if that is little, and reports whether
// the loan is over.
func (o *outbox) settle() bool {
	if n := len(o.loan); n > 0 && n <= remainderLimit {
		o.buf = append(o.shelf.grow(o.buf, n), o.loan...)
		o.loan = nil
	}
	return o.loan == nil
}

func (o *outbox) release() {
	o.shelf.put(o.buf)
	o.buf, o.sent, o.loan = nil, 0, nil
}
