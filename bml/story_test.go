package bml

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A story is rank 0's manager, with the test as its owner, its links and its
// peers, ranks 1 and 2. Time passes only by Tick.
type story struct {
	*Manager
	t     *testing.T
	links map[string]*link

	interest Interest // in rank 1; there is none in rank 2
	stopped  bool     // rank 1 answers nothing
	told     []string // what the owner has been told since it last looked
	lost     int
	frames   int
	woken    chan struct{}
}

// A link is a fake module, which is the only one of its transport.
type link struct {
	btl.Base
	name       string
	info       btl.Info
	sink       btl.Sink
	refuses    error // why it reaches nobody
	mute, deaf bool  // it drops what rank 0 sends, or what rank 1 does
	sent       int
	resets     int
	closed     bool
}

func network(name string, priority int) *link {
	return &link{name: name, info: btl.Info{Priority: priority, Delivery: btl.Sound, Polled: true, MaxPayload: 1 << 16}}
}

func (l *link) Info() btl.Info   { return l.info }
func (l *link) Card() []byte     { return []byte(l.name) }
func (l *link) Start(s btl.Sink) { l.sink = s }
func (l *link) RemovePeer(int)   {}
func (l *link) Reset(int)        { l.resets++ }
func (l *link) Close() error     { l.closed = true; return nil }

func (l *link) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, l.refuses)
	}
	return reach
}

func (l *link) Send(int, *btl.Frame) (btl.Result, error) {
	l.sent++
	return btl.Copied, nil
}

func using(name string, modules ...btl.Module) Use { return opening(name, nil, modules...) }

const storyTimeout = 10 * time.Second

// tell starts a story in which rank 1 has every link's transport, and rank 2 the first.
func tell(t *testing.T, links ...*link) *story {
	t.Helper()
	s := &story{t: t, links: make(map[string]*link), woken: make(chan struct{}, 1)}
	cfg := Config{Size: 3, Secret: []byte("s"), PeerTimeout: storyTimeout}
	for _, l := range links {
		s.links[l.name], cfg.Transports = l, append(cfg.Transports, using(l.name, l))
	}
	var err error
	if s.Manager, err = Open(t.Context(), cfg, (*storyOwner)(s)); err != nil {
		t.Fatal(err)
	}
	s.AddPeers([]Card{cardOf(1, "b", links...), cardOf(2, "c", links[0])})
	return s
}

func cardOf(rank int, node string, links ...*link) Card {
	c := Card{Rank: rank, node: node}
	for _, l := range links {
		c.modules = append(c.modules, moduleCards{[]byte(l.name), [][]byte{l.Card()}})
	}
	return c
}

func (s *story) route() *Route {
	s.t.Helper()
	r, err := s.Route(1)
	if err != nil {
		s.t.Fatal(err)
	}
	return r
}

// pass lets time go by, in which the owner sends the probes that are due, and a
// frame on the best path at each tick if it is sending.
func (s *story) pass(d time.Duration) {
	r := s.route()
	for ; d > 0; d -= TickInterval {
		s.Poll()
		s.Tick(TickInterval)
		for _, p := range r.Paths() {
			due := p.ProbeDue() != NoProbe || p == r.Best() && s.interest == Sending
			if !due || p.Send(&btl.Frame{}) == btl.Full {
				continue
			}
			p.ProbeSent()
			// A peer that hears nothing still sends its own frames.
			if l := s.links[p.Transport()]; !s.stopped && !l.deaf {
				p.Received(Stamp{Echo: !l.mute})
			}
		}
	}
}

func (s *story) fail(name string, rank int, scope btl.Scope) {
	s.links[name].sink.Fail(rank, &btl.Error{Scope: scope, Err: fmt.Errorf("scope %d", scope)})
	s.Poll()
}

// owner requires that the owner has been told just this since it last looked.
func (s *story) owner(want ...string) {
	s.t.Helper()
	if !slices.Equal(s.told, want) {
		s.t.Fatalf("at %v the owner has been told %q, want %q", s.now, s.told, want)
	}
	s.told = nil
}

// roles requires each rail's role for a rank, in the order of the links.
func (s *story) roles(rank int, want string) {
	s.t.Helper()
	var got []string
	for _, state := range s.PathStates(rank) {
		got = append(got, state.Role.String())
	}
	if strings.Join(got, ", ") != want {
		s.t.Fatalf("at %v the roles for rank %d are %q, want %q", s.now, rank, got, want)
	}
}

type storyOwner story

func (o *storyOwner) Frame(*Path, []byte, []byte)   { o.frames++ }
func (*storyOwner) Place(*Path, []byte, int) []byte { return nil }
func (*storyOwner) Placing(*Path, []byte, int, int) {}
func (*storyOwner) Placed(*Path, []byte, int)       {}
func (o *storyOwner) Done(btl.Token, error)         { o.told = append(o.told, "done") }
func (*storyOwner) Ready(*Route)                    {}
func (o *storyOwner) FramesLost(*Path)              { o.lost++ }
func (o *storyOwner) Event(e Event)                 { o.told = append(o.told, fmt.Sprint(e.Kind, " ", e.Rail)) }

func (*storyOwner) SendFailed(*Path) {}

func (o *storyOwner) PeerExited(r *Route, _ error)     { o.tellOf(r, "dead, proof true") }
func (o *storyOwner) PeerTimedOut(r *Route, _ error)   { o.tellOf(r, "dead, proof false") }
func (o *storyOwner) OutOfResources(r *Route, _ error) { o.tellOf(r, "out of this rank's reach") }

func (o *storyOwner) tellOf(r *Route, news string) {
	o.told = append(o.told, fmt.Sprint("rank ", r.Rank(), " ", news))
}

func (o *storyOwner) Interest(r *Route) Interest {
	if r.Rank() != 1 {
		return Idle
	}
	return o.interest
}

func (o *storyOwner) Wake() {
	select {
	case o.woken <- struct{}{}:
	default:
	}
}

func (*storyOwner) WrapSink(sink btl.Sink, _ []*Path) btl.Sink { return sink }
