package stream

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
)

// An encrypted connection is TLS, with the connection that it reads and writes.
type encrypted struct {
	net.Conn
	under *underTLS
}

func (c encrypted) NetConn() net.Conn { return c.under.Conn }

// encrypt starts TLS on conn, by the Client or the Server method of a handshake's session.
func encrypt(ctx context.Context, conn net.Conn, start func(context.Context, net.Conn) (net.Conn, error)) (net.Conn, error) {
	under := &underTLS{Conn: conn}
	secured, err := start(ctx, under)
	if err != nil {
		return nil, err
	}
	return encrypted{secured, under}, nil
}

// The header of a TLS record is its type, a version and its length. An encrypted record
// always has the same type and version.
const (
	recordHeaderSize    = 5
	versionAt, lengthAt = 1, 3
	encryptedType       = 23
	versionByte         = 3
)

// underTLS is what crypto/tls takes for its connection. It does two things.
//
// Once it is inline it never blocks, since it reads from in and writes to out, which the module
// fills and empties.
//
// It also guards the length of each record. TLS authenticates a length only when that many bytes
// have come, so a damaged one would leave the reader waiting for bytes that were never sent. On the
// wire the version of an encrypted record is therefore replaced by the complement of its length.
type underTLS struct {
	net.Conn
	inline  bool
	in, out []byte

	// The record that is arriving has had so much of its header, or else lacks so much of its body.
	header     [recordHeaderSize]byte
	have, left int
}

// errNotYet is Temporary, so that crypto/tls keeps its place.
type errNotYet struct{}

func (errNotYet) Error() string   { return "nothing more has arrived" }
func (errNotYet) Timeout() bool   { return true }
func (errNotYet) Temporary() bool { return true }

// Write takes whole records.
func (c *underTLS) Write(records []byte) (int, error) {
	start := len(c.out)
	c.out = append(c.out, records...)
	for b := c.out[start:]; len(b) >= recordHeaderSize; {
		length := binary.BigEndian.Uint16(b[lengthAt:])
		if b[0] == encryptedType {
			binary.BigEndian.PutUint16(b[versionAt:], ^length)
		}
		b = b[min(recordHeaderSize+int(length), len(b)):]
	}
	if c.inline {
		return len(records), nil
	}
	n, err := c.Conn.Write(c.out)
	c.out = c.out[:0]
	return n, err
}

func (c *underTLS) Read(b []byte) (n int, err error) {
	switch {
	case !c.inline:
		n, err = c.Conn.Read(b)
	case len(c.in) == 0:
		return 0, errNotYet{}
	default:
		n = copy(b, c.in)
		c.in = c.in[n:]
	}
	if whole := c.restore(b[:n]); whole < n {
		return whole, fmt.Errorf("%w: the length of a TLS record fails its check", errDamaged)
	}
	return n, err
}

// restore puts the versions back into the next bytes that have arrived. It returns how many come
// before the first damaged header is whole, which is all if there is none.
func (c *underTLS) restore(b []byte) int {
	for i := 0; i < len(b); {
		if c.left > 0 {
			skipped := min(c.left, len(b)-i)
			c.left -= skipped
			i += skipped
			continue
		}
		c.header[c.have] = b[i]
		guarded := c.header[0] == encryptedType
		if guarded && c.have >= versionAt && c.have < lengthAt {
			b[i] = versionByte
		}
		c.have++
		if c.have == recordHeaderSize {
			length := binary.BigEndian.Uint16(c.header[lengthAt:])
			if guarded && binary.BigEndian.Uint16(c.header[versionAt:]) != ^length {
				return i
			}
			c.have, c.left = 0, int(length)
		}
		i++
	}
	return len(b)
}
