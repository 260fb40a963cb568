// Package meet is how the launchers of a job find their root, and find another when it is lost.
//
// Every launcher listens at a Door. Each connection proves the job's secret, goes on in TLS, and
// opens with one request. The root's door answers a Join with a link, and any other says where
// the root is. So a launcher that is started again needs to reach only one of them.
package meet

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"strconv"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/btl/handshake"
	"github.com/railyard-mpi/railyard/btl/socket"
	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// requestTimeout bounds a connection's time from its handshake to the answer to its request.
const requestTimeout = 10 * time.Second

// A Host is the root, as its door sees it. Its methods are called from any goroutine, and must not block.
type Host interface {
	// Admit takes in a launcher. Hear and Lose follow, under its Join's Session.
	Admit(protocol.Join, protocol.Line)
	Hear(session uint64, m protocol.Message)
	Lose(session uint64, why error)
	// Summon passes on a protocol.Summon.
	Summon(addresses []string)
	// WrongSecret reports a caller that speaks the protocol, and has another secret or version.
	WrongSecret(why error)
}

// A Door is one launcher's end of all its connections.
type Door struct {
	// ID is the launcher's. Whoever shakes hands with the door learns it.
	ID     uint64
	Timing link.Timing

	key     [32]byte
	own     []netip.Addr
	life    context.Context
	end     context.CancelFunc
	serving sync.WaitGroup

	mu        sync.Mutex
	addresses []string // nil until it listens
	atRoot    bool     // it listens at the address that the user gave
	host      Host     // nil unless this launcher is the root
	root      []string // where the root is, if that is another and known
	guests    map[uint64]*guest
	// stranger is the first wrong secret from before the launcher was ready to be the root.
	stranger error
}

// A guest is a launcher that has a link to this one.
type guest struct {
	*link.Link
	atRoot bool
}

// NewDoor returns a door that does not listen yet. own has the addresses at which other
// machines may reach this one, and must not be empty.
func NewDoor(secret []byte, own []netip.Addr, timing link.Timing) *Door {
	mac := hmac.New(sha256.New, secret)
	mac.Write([]byte("railyard launchers"))
	d := &Door{ID: rand.Uint64(), Timing: timing, key: [32]byte(mac.Sum(nil)), own: own, guests: make(map[uint64]*guest)}
	d.life, d.end = context.WithCancel(context.Background())
	return d
}

// Loopback reports whether the job stays on this machine.
func (d *Door) Loopback() bool { return d.own[0].IsLoopback() }

// Listen opens the door at a port, or at any for 0.
func (d *Door) Listen(port uint16) error {
	// The root's address may be a service's or a NAT's, and not one of this machine's own.
	local := ":" + strconv.Itoa(int(port))
	if d.Loopback() {
		local = netip.AddrPortFrom(d.own[0], port).String()
	}
	listener, err := socket.Listen(d.life, net.ListenConfig{}, local)
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, ip := range d.own {
		d.addresses = append(d.addresses, netip.AddrPortFrom(ip, endpoint(listener.Addr()).Port()).String())
	}
	// Every launcher of a large job may call at once.
	acceptor := handshake.Acceptor{Key: d.key, Timeout: requestTimeout, MaxPending: 4096, Handle: d.answer, Refused: d.refused}
	d.serving.Go(func() { _ = acceptor.Serve(d.life, listener) }) // those who then cannot come are reported as missing
	return nil
}

// ListenAsRoot is Listen at the port of the address that the user gave.
func (d *Door) ListenAsRoot(address string) error {
	_, text, _ := net.SplitHostPort(address)
	port, _ := strconv.ParseUint(text, 10, 16) // control.ParseRoot has checked it
	if err := d.Listen(uint16(port)); err != nil {
		return fmt.Errorf("cannot listen as the root at %s (is there a second machine 0, or another job?): %w", address, err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.atRoot = true
	return nil
}

// Addresses returns where the door listens.
func (d *Door) Addresses() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.addresses
}

// Serve makes this launcher the root, or with nil ends that and all its links.
func (d *Door) Serve(h Host) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.host, d.root = h, nil
	for _, g := range d.guests {
		g.Abandon()
	}
	if h != nil && d.stranger != nil {
		h.WrongSecret(d.stranger)
	}
}

// Close stops listening. To the others that is proof that this launcher's ranks have gone.
func (d *Door) Close() {
	d.Serve(nil)
	d.end()
	d.serving.Wait()
}

func (d *Door) state() (Host, []string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.host, d.root
}

func (d *Door) refused(why error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case !errors.Is(why, handshake.ErrSecret) && !errors.Is(why, handshake.ErrVersion):
	case d.host != nil:
		d.host.WrongSecret(why)
	case d.stranger == nil:
		d.stranger = why
	}
}

// answer serves one caller that has proved the secret.
func (d *Door) answer(ctx context.Context, r *handshake.Request) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	hangUp := context.AfterFunc(ctx, func() { r.Conn.Close() })
	session, err := r.Admit(ctx, d.ID)
	if err != nil {
		return
	}
	conn, err := session.Server(ctx, r.Conn)
	if err != nil {
		return
	}
	request, err := receive(conn)
	if err != nil {
		return
	}
	host, root := d.state()
	var g *guest
	switch m := request.(type) {
	case protocol.Join:
		if host != nil {
			g = d.admit(host, m, endpoint(conn.RemoteAddr()).Addr())
		}
	case protocol.Resume:
		d.mu.Lock()
		g = d.guests[m.Session]
		d.mu.Unlock()
	case protocol.Summon:
		if host != nil {
			host.Summon(m.Addresses)
		}
	}
	if g == nil {
		_ = send(conn, protocol.Elsewhere{Addresses: root}) // a caller that misses it calls again
	} else if send(conn, protocol.Admitted{Addresses: d.Addresses()}) == nil && hangUp() {
		g.Attach(conn)
	}
}

func (d *Door) admit(host Host, join protocol.Join, from netip.Addr) *guest {
	launcher := &join.Launcher
	if len(launcher.Addresses) > 0 && !from.IsLoopback() {
		launcher.Addresses = putFirst(launcher.Addresses, from) // It may differ from any that the launcher knows of.
	}
	g := &guest{atRoot: join.AtRoot}
	g.Link = link.Open(link.Config{
		Timing: d.Timing, MaxMessage: protocol.MaxMessage,
		Mend:    func(ctx context.Context) (net.Conn, error) { return nil, d.lookFor(ctx, *launcher) },
		Deliver: decoding(func(m protocol.Message) { host.Hear(join.Session, m) }),
		Ended: func(why error) {
			d.mu.Lock()
			delete(d.guests, join.Session)
			d.mu.Unlock()
			host.Lose(join.Session, why)
		},
	})
	d.mu.Lock()
	d.guests[join.Session] = g
	d.mu.Unlock()
	host.Admit(join, line{g.Link})
	return g
}

// lookFor returns link.ErrGone if a guest whose connection has broken is found to have ended. It
// first leaves the guest time to call again, since a firewall can refuse a call as a dead process does.
func (d *Door) lookFor(ctx context.Context, l protocol.Launcher) error {
	select {
	case <-time.After(d.Timing.Stall / 3):
	case <-ctx.Done():
	}
	if d.Probe(ctx, l) == Gone {
		return link.ErrGone
	}
	return nil
}

func endpoint(a net.Addr) netip.AddrPort {
	p, _ := netip.ParseAddrPort(a.String()) // it is TCP's
	return p
}
