package stream

import "errors"

const (
	// tlsBatch is how much is encrypted for one write, which just fits in one of the kernel's largest packets.
	// The peer decrypts it while the next is made.
	tlsBatch = 4*maxRecord - 512
	// tlsRead is the most that one read takes from the socket.
	tlsRead = 128 << 10
	// A record has up to maxRecord bytes, and takes up to recordOverhead more on the wire.
	maxRecord, recordOverhead = 16 << 10, 32
)

// A tlsWire is a wire that is TLS on a descriptor. Whoever reads and writes it does the encrypting.
// It has buffers from the shelf only while it holds bytes.
type tlsWire struct {
	socket *descriptor
	tls    encrypted
	shelf  *shelf

	arrived []byte // the buffer of which tls.under.in is the rest
	// more says that TLS may have bytes to give without another read of the socket.
	more bool
	sent int // of tls.under.out
}

func newTLSWire(socket *descriptor, tls encrypted, s *shelf) *tlsWire {
	tls.under.inline, tls.under.out = true, nil
	// The handshake may have read past its own end.
	return &tlsWire{socket: socket, tls: tls, shelf: s, more: true}
}

func (w *tlsWire) read(a, b []byte) (n int, err error) {
	if w.more {
		n, err = w.decrypt(a, b)
	}
	if n == 0 && err == nil {
		buf := w.shelf.get(tlsRead)[:tlsRead]
		got, readErr := w.socket.fd.Read(nil, buf)
		if got == 0 {
			w.shelf.put(buf)
			return 0, readErr
		}
		w.arrived, w.tls.under.in = buf, buf[:got]
		n, err = w.decrypt(a, b)
	}
	// TLS may hold the first part of a record.
	w.socket.expect(len(a) - n - maxRecord)
	return n, err
}

// decrypt fills a and then b from what has been read. TLS repeats an error at each later call.
func (w *tlsWire) decrypt(a, b []byte) (n int, err error) {
	for _, to := range [...][]byte{a, b} {
		for len(to) > 0 && err == nil {
			var got int
			got, err = w.tls.Read(to)
			n, to = n+got, to[got:]
		}
	}
	w.more = !errors.Is(err, errNotYet{})
	if w.more {
		return n, err
	}
	w.shelf.put(w.arrived)
	w.arrived, w.tls.under.in = nil, nil
	return n, nil
}

func (w *tlsWire) write(a, b []byte) (n int, err error) {
	under := w.tls.under
	for {
		if err := w.flush(); err != nil || w.unwritten() > 0 || len(a)+len(b) == 0 {
			return n, err
		}
		// A header before a payload does not count, so that the payload's records are full.
		first := a[:min(len(a), tlsBatch)]
		var second []byte
		if len(first) == len(a) {
			second = b[:min(len(b), tlsBatch)]
		}
		size := len(first) + len(second)
		under.out = w.shelf.get(size + (size/maxRecord+2)*recordOverhead)
		for _, plain := range [...][]byte{first, second} {
			if len(plain) > 0 && err == nil {
				_, err = w.tls.Write(plain)
			}
		}
		if err != nil {
			return n, err
		}
		n, a, b = n+size, a[len(first):], b[len(second):]
	}
}

// flush writes what it can of the records that have been made.
func (w *tlsWire) flush() error {
	under := w.tls.under
	if w.unwritten() == 0 {
		return nil
	}
	n, err := w.socket.write(under.out[w.sent:], nil)
	w.sent += n
	if w.unwritten() == 0 {
		w.shelf.put(under.out)
		under.out, w.sent = nil, 0
	}
	return err
}

func (w *tlsWire) buffered() bool { return w.more }

func (w *tlsWire) unwritten() int { return len(w.tls.under.out) - w.sent }

func (w *tlsWire) undelivered() int { return w.unwritten() + w.socket.undelivered() }

func (w *tlsWire) close() { w.socket.close() }
