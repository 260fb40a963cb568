package shm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/handshake"
)

// A switchboard does all of a module's waiting: it dials, accepts, and reads
// the sockets, on goroutines of its own. What it finds, it posts as news for
// the module's next Poll.
//
// It keeps at most one link to each peer. When both ends dial at once, the
// lower rank's call is the one that goes through.
type switchboard struct {
	hasNews atomic.Bool

	self     handshake.Identity
	key      [32]byte
	card     card
	home     *home
	listener net.Listener
	log      *slog.Logger
	sink     btl.Sink

	ctx  context.Context // ends at close
	stop context.CancelFunc
	work sync.WaitGroup

	mu       sync.Mutex
	contacts map[int]*contact // the latest of each rank, also once it is barred
	slots    []*link          // by slot, from its hello until it is released
	news     []news
}

// A contact is a peer as the switchboard knows it. The switchboard's lock
// guards the fields that change.
type contact struct {
	id      handshake.Identity
	address string
	peer    *peer // for the module alone

	phase    phase
	dialling bool
	barred   bool
}

type phase uint8

const (
	apart   phase = iota
	joining       // hellos are being exchanged
	linked        // until the module releases the link
)

// news is an event for the module.
type news struct {
	kind newsKind
	peer *peer
	link *link
	err  error
}

type newsKind uint8

const (
	linkOpened newsKind = iota // link is set
	linkEnded                  // link is set
	dialFailed                 // peer and err are set
)

func newSwitchboard(cfg *btl.Config, own *home) (*switchboard, error) {
	c, err := newCard()
	if err != nil {
		return nil, err
	}
	listener, err := net.Listen("unix", c.address())
	if err != nil {
		return nil, err
	}
	s := &switchboard{
		self:     handshake.Identity{Rank: cfg.Rank, Incarnation: cfg.Incarnation},
		key:      cfg.Key,
		card:     c,
		home:     own,
		listener: listener,
		log:      cfg.Logger,
		contacts: make(map[int]*contact),
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s, nil
}

func (s *switchboard) start(sink btl.Sink) {
	s.sink = sink
	acceptor := handshake.Acceptor{Key: s.key, Self: s.self, Timeout: connectTimeout, Handle: s.answer, Refused: sink.Refused}
	acceptor.Stalled = func(why error) { s.log.Warn("shm: cannot take a peer's call yet", "error", why) }
	s.work.Go(func() {
		if err := acceptor.Serve(s.ctx, s.listener); err != nil {
			s.log.Error("shm: no longer taking calls from peers", "error", err)
		}
	})
}

// close ends every goroutine and every link.
func (s *switchboard) close() error {
	s.stop()
	s.listener.Close() // The acceptor does too, if it was started.
	s.mu.Lock()
	for _, l := range s.slots {
		if l != nil {
			l.conn.Close()
		}
	}
	s.mu.Unlock()
	s.work.Wait()

	var errs []error
	for _, l := range s.slots {
		if l != nil {
			errs = append(errs, l.close())
		}
	}
	return errors.Join(errs...)
}

func (s *switchboard) add(c *contact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.contacts[c.id.Rank] = c
}

// bar refuses a contact any new link.
func (s *switchboard) bar(c *contact) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c.barred = true
}

func (s *switchboard) post(n news) {
	s.mu.Lock()
	s.news = append(s.news, n)
	s.hasNews.Store(true)
	s.mu.Unlock()
	s.sink.Wake()
}

// takeNews returns what has been posted, in order.
func (s *switchboard) takeNews() []news {
	s.mu.Lock()
	defer s.mu.Unlock()
	taken := s.news
	s.news = nil
	s.hasNews.Store(false)
	return taken
}

// assign gives l the first free slot. The first ones have the large rings.
func (s *switchboard) assign(l *link) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.ctx.Err(); err != nil {
		return err
	}
	l.slot = slices.Index(s.slots, nil)
	if l.slot >= 0 {
		s.slots[l.slot] = l
		return nil
	}
	if len(s.slots) == s.home.slots {
		return fmt.Errorf("all %d rings of this rank are in use", s.home.slots)
	}
	l.slot = len(s.slots)
	s.slots = append(s.slots, l)
	return nil
}

// release closes a link that the peer has let go of, or never had, and frees
// its slot. The two may then be linked again.
func (s *switchboard) release(l *link) error {
	s.mu.Lock()
	if l.slot >= 0 {
		s.home.segment.Clear(l.slot)
		s.slots[l.slot] = nil
	}
	l.contact.phase = apart
	s.mu.Unlock()
	return l.close()
}

// beingWritten reports whether a living peer is in the middle of a Put to the
// region with some ID, or to any region if id is 0.
func (s *switchboard) beingWritten(id uint64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	for slot, l := range s.slots {
		if l == nil || l.gone.Load() {
			continue
		}
		if putting := s.home.segment.Flags(slot).Putting.Load(); putting != 0 && (id == 0 || putting == id) {
			return true
		}
	}
	return false
}

// watch reads a link's socket until the peer hangs up, and wakes the module for each byte.
func (s *switchboard) watch(l *link) {
	var bell [64]byte
	for {
		if _, err := l.conn.Read(bell[:]); err != nil {
			break
		}
		s.sink.Wake()
	}
	if s.ctx.Err() == nil {
		l.gone.Store(true)
		s.post(news{kind: linkEnded, link: l})
	}
}
