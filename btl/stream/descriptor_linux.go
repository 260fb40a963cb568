package stream

import (
	"net"

	"github.com/railyard-mpi/railyard/btl/poller"
	"github.com/railyard-mpi/railyard/btl/socket"
)

// descriptors holds the sockets that a module reads and writes itself.
type descriptors struct {
	poller *poller.Poller
	marks  lowWaters
	links  map[int]*link // by descriptor
}

func newDescriptors(wake func()) (*descriptors, error) {
	p, err := poller.New(wake)
	if err != nil {
		return nil, err
	}
	return &descriptors{poller: p, links: make(map[int]*link)}, nil
}

// canAdopt reports whether conn is of a kind whose socket adopt can get at.
func canAdopt(conn net.Conn) bool {
	switch conn.(type) {
	case *net.TCPConn, *net.UnixConn:
		return true
	}
	return false
}

// adopt takes conn over, also if it fails. It returns neither a wire nor an error
// if it cannot get at the socket, and then conn is still the caller's.
func (d *descriptors) adopt(l *link, conn net.Conn, s *shelf) (wire, error) {
	tls, isTLS := conn.(encrypted)
	if isTLS {
		conn = tls.NetConn()
	}
	fd, err := socket.Detach(conn)
	if err != nil {
		return nil, nil
	}
	if err := d.poller.Add(int(fd), int(fd)); err != nil {
		fd.Close()
		return nil, err
	}
	d.links[int(fd)] = l
	w := &descriptor{fd: fd, set: d, watched: true, mark: lowWater{fd: fd}}
	l.watch = w.watch
	if isTLS {
		return newTLSWire(w, tls, s), nil
	}
	return w, nil
}

func (d *descriptors) arm() (busy bool) {
	d.marks.raise()
	return d.poller.Arm()
}

func (d *descriptors) close() { d.poller.Close() }

// sweep serves every descriptor that is ready, and reports whether any was.
func (m *module) sweep() bool {
	m.descriptors.poller.Disarm()
	m.descriptors.marks.lower()
	events := m.descriptors.poller.Ready()
	for _, e := range events {
		m.serve(m.descriptors.links[e.ID()], e.Readable(), e.Writable())
	}
	return len(events) > 0
}

// A descriptor is a wire that is a socket in a poller.
type descriptor struct {
	fd      socket.FD
	set     *descriptors
	watched bool
	short   bool // the last write fell short, so the poller watches for room
	mark    lowWater
}

func (d *descriptor) read(a, b []byte) (int, error) {
	n, err := d.fd.Read(a, b)
	d.expect(len(a) - n)
	return n, err
}

// expect says after a read how many more bytes are sure to come.
func (d *descriptor) expect(n int) { d.set.marks.note(&d.mark, n) }

func (d *descriptor) write(a, b []byte) (int, error) {
	n, err := d.fd.Write(a, b)
	if short := n < len(a)+len(b); short != d.short && err == nil {
		d.short = short
		if err = d.watch(true); err == nil {
			err = d.set.poller.WatchWrites(int(d.fd), int(d.fd), short)
		}
	}
	return n, err
}

// watch must not take out a descriptor whose last write fell short.
func (d *descriptor) watch(on bool) (err error) {
	switch {
	case on == d.watched:
	case on:
		err = d.set.poller.Add(int(d.fd), int(d.fd))
	default:
		err = d.set.poller.Remove(int(d.fd))
	}
	if err == nil {
		d.watched = on
	}
	return err
}

func (*descriptor) buffered() bool { return false }

func (*descriptor) unwritten() int { return 0 }

func (d *descriptor) undelivered() int { return d.fd.Undelivered() }

func (d *descriptor) close() {
	d.mark.forget()
	delete(d.set.links, int(d.fd))
	_ = d.watch(false) // It fails only for what was never added.
	d.fd.Close()
}
