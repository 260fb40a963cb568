package meet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

const (
	// maxRequest is the length of the longest request or answer. A Join has the program's arguments in short.
	maxRequest = 1 << 20
	// headStart is how long an address is tried alone before the next is tried too.
	headStart = 250 * time.Millisecond
)

// A call is a connection to a door that has proved the secret.
type call struct {
	conn    net.Conn
	session handshake.Session
	address string
}

// id returns that of the launcher that has answered.
func (c *call) id() uint64 { return c.session.Serial }

func (d *Door) dial(ctx context.Context, address string) (*call, error) {
	// A root that a whole job calls at once is slow to shake hands, but its kernel is quick to connect.
	dialer := net.Dialer{Timeout: d.Timing.Stall}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	session, err := handshake.Dial(ctx, conn, d.key, handshake.Hello{})
	if err == nil && session.Serial == d.ID {
		err = errors.New("the address leads back to this launcher")
	}
	if err != nil {
		conn.Close()
		return nil, err
	}
	return &call{conn, session, conn.RemoteAddr().String()}, nil
}

// dialAny returns the first call to succeed. Otherwise it returns the error of each address.
func (d *Door) dialAny(ctx context.Context, addresses []string) (*call, []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	calls, errs := make(chan *call), make([]error, len(addresses))
	try := func(i int) {
		c, err := d.dial(ctx, addresses[i])
		errs[i] = err
		select {
		case calls <- c:
		case <-ctx.Done():
			if c != nil {
				c.conn.Close()
			}
		}
	}
	for tried, failed := 0, 0; failed < len(addresses); {
		var next <-chan time.Time
		if tried < len(addresses) {
			go try(tried)
			tried, next = tried+1, time.After(headStart)
		}
		select {
		case c := <-calls:
			if c != nil {
				return c, nil
			}
			failed++
		case <-next:
		case <-ctx.Done():
			return nil, []error{context.Cause(ctx)}
		}
	}
	return nil, errs
}

// ask makes a request, and returns the answer. It closes the connection unless that is Admitted.
func (c *call) ask(ctx context.Context, request protocol.Message) (conn net.Conn, answer protocol.Message, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	hangUp := context.AfterFunc(ctx, func() { c.conn.Close() })
	if conn, err = c.session.Client(ctx, c.conn); err != nil {
		return nil, nil, err
	}
	if err := send(conn, request); err != nil {
		return nil, nil, err
	}
	answer, err = receive(conn)
	if _, admitted := answer.(protocol.Admitted); !admitted {
		return nil, answer, err
	}
	if !hangUp() {
		return nil, nil, ctx.Err()
	}
	return conn, answer, nil
}

// A Fate is what a call has shown of a launcher.
type Fate uint8

// The fates.
const (
	Silent Fate = iota
	Alive
	// Gone means that its machine has answered, and that it no longer listens there.
	Gone
)

// Probe finds out whether a launcher lives.
func (d *Door) Probe(ctx context.Context, l protocol.Launcher) Fate {
	c, fate := d.reach(ctx, l)
	if c != nil {
		c.conn.Close()
	}
	return fate
}

// reach calls a launcher. Only its first address can show that it has gone, since another
// may be one that every machine has.
func (d *Door) reach(ctx context.Context, l protocol.Launcher) (*call, Fate) {
	c, errs := d.dialAny(ctx, l.Addresses)
	switch {
	case c != nil && c.id() == l.ID:
		return c, Alive
	case c != nil:
		c.conn.Close()
		if c.address == l.Addresses[0] {
			return nil, Gone
		}
	case len(errs) > 0 && (errors.Is(errs[0], syscall.ECONNREFUSED) || errors.Is(errs[0], handshake.ErrSecret)):
		return nil, Gone
	}
	return nil, Silent
}

func send(w io.Writer, m protocol.Message) error {
	body := protocol.Encode(m)
	_, err := w.Write(append(binary.LittleEndian.AppendUint32(nil, uint32(len(body))), body...))
	return err
}

func receive(r io.Reader) (protocol.Message, error) {
	var length uint32
	if err := binary.Read(r, binary.LittleEndian, &length); err != nil {
		return nil, err
	}
	if length > maxRequest {
		return nil, fmt.Errorf("a request has %d bytes; the limit is %d", length, maxRequest)
	}
	body := make([]byte, length)
	if _, err := io.ReadFull(r, body); err != nil {
		return nil, err
	}
	return protocol.Decode(body)
}

// A line is a link that carries the protocol.
type line struct{ *link.Link }

func (l line) Send(p *protocol.Parcel) { l.Link.Send(p.Bytes()) }

func decoding(hear func(protocol.Message)) func([]byte) error {
	return func(b []byte) error {
		m, err := protocol.Decode(b)
		if err == nil {
			hear(m)
		}
		return err
	}
}
