package stream

import (
	"errors"
	"fmt"
	"io"
	"net"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

var (
	errReplaced = errors.New("the peer gave up the connection and opened another")
	errHungUp   = fmt.Errorf("the peer closed the connection (%w)", io.EOF)
)

// A module is a polled btl.Module. Its state belongs to whoever is calling it;
// the goroutines of its connector and its pumps reach it only through the mailbox.
type module struct {
	btl.Base
	mail  mailbox
	pace  pace
	links map[int]*link
	last  *link // of the latest Send, to spare the next one the map
	// gathered lists the links that may hold frames back for Flush.
	gathered []*link
	// unwatched lists those that the poller does not watch.
	unwatched []*link
	// opening holds the ranks without a link for which Send has answered Full.
	opening map[int]bool
	// wide lists the links that have dialled sides, of which there are sidesOut in all.
	wide     []*link
	sidesOut int
	polls    uint // while there are any

	cfg         Config
	sink        btl.Sink
	connector   *connector
	descriptors *descriptors
	intake      intake
	shelf       shelf
	pumps       sync.WaitGroup

	closed bool
}

func open(job *btl.Config, cfg Config) (*module, error) {
	if err := cfg.validate(); err != nil {
		return nil, err
	}
	m := &module{cfg: cfg, links: make(map[int]*link), opening: make(map[int]bool)}
	m.mail.wake = func() { m.sink.Wake() }
	m.intake = intake{shelf: &m.shelf, maxPayload: cfg.Info.MaxPayload, placing: true}
	if cfg.Engine == nil {
		var err error
		if m.descriptors, err = newDescriptors(m.mail.wake); err != nil {
			return nil, err
		}
	}
	m.connector = newConnector(job, &m.cfg, m.mail.post, m.prepare)
	return m, nil
}

func (m *module) Info() btl.Info { return m.cfg.Info }

func (m *module) Card() []byte { return m.cfg.Card }

func (m *module) Start(sink btl.Sink) {
	m.sink, m.intake.to = sink, sink
	m.connector.listen(sink.Refused)
}

func (m *module) AddPeers(peers []btl.Peer) btl.Reach {
	var reach btl.Reach
	for i, p := range peers {
		encrypts, err := m.connector.add(p)
		reach.Set(i, err)
		reach.NotIntact.SetTo(uint(i), m.cfg.intactByTLS && !encrypts)
	}
	return reach
}

func (m *module) RemovePeer(rank int) {
	m.connector.remove(rank)
	m.Reset(rank)
}

func (m *module) Reset(rank int) {
	m.connector.abandon(rank)
	delete(m.opening, rank)
	if l := m.links[rank]; l != nil {
		m.drop(l)
	}
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if !fits(len(f.Header), len(f.Payload), m.cfg.Info.MaxPayload) {
		return 0, &btl.Error{Scope: btl.ScopeOperation, Err: sizeError(len(f.Header), len(f.Payload), m.cfg.Info.MaxPayload)}
	}
	l := m.last
	if l == nil || l.rank != rank {
		l = m.links[rank]
		if l == nil {
			return m.connect(rank)
		}
		m.last = l
	}
	if f.Bulk && l.spreads {
		l = l.bulkLink()
	}
	if l.blocked {
		l.awaitRoom(f)
		return btl.Full, nil
	}
	if l.main != nil {
		m.flush(l.main) // An announcement goes before its chunks.
	}
	if l.out.add(f) && l.main == nil {
		if !l.gathered {
			l.gathered = true
			m.gathered = append(m.gathered, l)
		}
		return btl.Copied, nil
	}
	m.write(l)
	if l.out.settle() {
		return btl.Copied, nil
	}
	l.token = f.Token
	return btl.Borrowed, nil
}

func (m *module) Flush() {
	for i, l := range m.gathered {
		m.gathered[i], l.gathered = nil, false
		m.flush(l)
	}
	m.gathered = m.gathered[:0]
}

// flush sends the frames that a link has held back.
func (m *module) flush(l *link) {
	if !l.blocked && l.out.size() > 0 {
		m.write(l)
	}
}

// write sends what a link holds, and sees that Poll attends to what comes of it.
func (m *module) write(l *link) {
	l.write()
	if l.writeErr != nil {
		m.mail.post(l.rank)
	}
	m.pace.touch(l)
}

func (m *module) connect(rank int) (btl.Result, error) {
	if !m.opening[rank] {
		if err := m.connector.open(rank); err != nil {
			return 0, err
		}
		m.opening[rank] = true
	}
	return btl.Full, nil
}

// prepare is given each new connection in a goroutine of the connector's, and returns
// what install is to get in its place.
func (m *module) prepare(rank int, conn net.Conn) net.Conn {
	if m.cfg.Engine != nil || socketUnder(conn) != nil {
		return conn
	}
	return pumped{conn, m.pump(rank, conn).relaying(true)}
}

// install makes conn the path to rank, which has none.
func (m *module) install(rank int, conn net.Conn) error {
	l, err := m.newLink(rank, conn)
	if err != nil {
		return err
	}
	l.spreads = m.cfg.Connections > 1 && l.direct && !m.connector.isLocal(rank)
	m.links[rank] = l
	return nil
}

// newLink takes conn over, also if it fails.
func (m *module) newLink(rank int, conn net.Conn) (*link, error) {
	if m.intake.scratch == nil {
		m.intake.scratch = m.shelf.get(scratchSize)[:scratchSize]
	}
	l := &link{rank: rank, in: decoder{intake: &m.intake, from: rank}, out: outbox{shelf: &m.shelf}}
	if c, ok := conn.(pumped); ok {
		l.wire, l.opaque = c.pump, true
	} else if m.cfg.Engine != nil {
		l.opaque = socketUnder(conn) == nil
		stream, err := m.cfg.Engine(conn)
		if err != nil {
			return nil, err
		}
		l.wire = m.pump(rank, stream).decoding(m.sink, m.cfg.Info.MaxPayload)
	} else {
		var err error
		if l.wire, err = m.descriptors.adopt(l, conn, &m.shelf); err != nil {
			return nil, err
		}
		l.direct = l.wire != nil
		if !l.direct {
			l.wire = m.pump(rank, conn).relaying(false)
		}
	}
	if l.opaque || l.wire.buffered() {
		m.mail.post(rank) // Its news so far came when there was no link.
	}
	m.pace.add(l)
	return l, nil
}

func (m *module) pump(rank int, conn io.ReadWriteCloser) *pump {
	return newPump(conn, &m.shelf, &m.pumps, rank, &m.mail)
}

// drop closes a path.
func (m *module) drop(l *link) {
	delete(m.links, l.rank)
	m.last = nil
	m.stopSpreading(l)
	for _, side := range l.all()[1:] {
		m.dropSide(side)
	}
	m.closeLink(l)
}

// closeLink hands back the link's loan too.
func (m *module) closeLink(l *link) {
	l.closed = true
	m.pace.remove(l)
	l.wire.close()
	lent := l.out.loan != nil
	l.in.release()
	l.out.release()
	if lent {
		m.sink.Done(l.token, nil)
	}
}

// fail ends the path of a link that has failed, once what has arrived on its other links is handed up.
func (m *module) fail(l *link, err error) {
	for _, other := range l.path().all() {
		if other != l {
			other.drain()
		}
	}
	switch {
	case errors.Is(err, io.EOF) && l.writeErr != nil:
		err = l.writeErr // A socket tells the cause only once.
	case errors.Is(err, io.EOF):
		err = errHungUp
	}
	m.drop(l.path())
	m.sink.Fail(l.rank, err)
}
