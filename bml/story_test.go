package bml

import (
	"bytes"
	"fmt"
	"log/slog"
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
	lost     int      // calls of FramesLost
	ready    int      // calls of Ready
	frames   int
	woken    chan struct{}
	logText  bytes.Buffer // what has been logged since the test last looked
}

// A link is a fake module, which is the only one of its transport.
type link struct {
	btl.Base
	name       string
	info       btl.Info
	memory     btl.Memory
	sink       btl.Sink
	refuses    error      // why it reaches nobody
	mute, deaf bool       // it drops what rank 0 sends, or what rank 1 does
	result     btl.Result // of Send
	err        error      // of Send
	inSend     func()     // is called inside Send, if it is not nil
	busy       bool       // Poll and Arm find work

	sent, resets, flushes, polls, closes int
	quiesced                             bool
}

func network(name string, priority int) *link {
	return &link{name: name, info: btl.Info{Priority: priority, Delivery: btl.Sound, Polled: true, MaxPayload: 1 << 16}}
}

func (l *link) Info() btl.Info     { return l.info }
func (l *link) Card() []byte       { return []byte(l.name) }
func (l *link) Start(s btl.Sink)   { l.sink = s }
func (l *link) RemovePeer(int)     {}
func (l *link) Reset(int)          { l.resets++ }
func (l *link) Flush()             { l.flushes++ }
func (l *link) Arm() bool          { return l.busy }
func (l *link) Quiesce()           { l.quiesced = true }
func (l *link) Resume()            { l.quiesced = false }
func (l *link) Dump() []string     { return []string{fmt.Sprint(l.sent, " sent")} }
func (l *link) Memory() btl.Memory { return l.memory }

func (l *link) Poll() bool {
	l.polls++
	return l.busy
}

func (l *link) Close() error {
	l.closes++
	return nil
}

func (l *link) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	for i := range peers {
		reach.Set(i, l.refuses)
	}
	return reach
}

func (l *link) Send(int, *btl.Frame) (btl.Result, error) {
	l.sent++
	if l.inSend != nil {
		l.inSend()
	}
	return l.result, l.err
}

func using(name string, modules ...btl.Module) Use { return opening(name, nil, modules...) }

const storyTimeout = 10 * time.Second

// tell starts a story in which rank 1 has every link's transport, and rank 2 the first.
func tell(t *testing.T, links ...*link) *story {
	t.Helper()
	return tellWith(t, Config{}, links...)
}

// tellWith is tell for a manager that has a policy, or transports besides those of the links.
func tellWith(t *testing.T, cfg Config, links ...*link) *story {
	t.Helper()
	s := &story{t: t, links: make(map[string]*link), woken: make(chan struct{}, 1)}
	cfg.Size, cfg.Secret, cfg.PeerTimeout = 3, []byte("s"), storyTimeout
	cfg.Logger = slog.New(slog.NewTextHandler(&s.logText, &slog.HandlerOptions{ReplaceAttr: brief}))
	for _, l := range links {
		s.links[l.name] = l
		cfg.Transports = append(cfg.Transports, using(l.name, l))
	}
	var err error
	s.Manager, err = Open(t.Context(), cfg, (*storyOwner)(s))
	if err != nil {
		t.Fatal(err)
	}
	s.add(cardOf(1, "b", links...), cardOf(2, "c", links[0]))
	return s
}

// brief leaves out of a log line what no story asks about.
func brief(_ []string, a slog.Attr) slog.Attr {
	if slices.Contains([]string{slog.TimeKey, slog.LevelKey, "peer", "reason"}, a.Key) {
		return slog.Attr{}
	}
	return a
}

func cardOf(rank int, node string, links ...*link) Card {
	c := Card{Rank: rank, Size: 3, node: node}
	for _, l := range links {
		c.modules = append(c.modules, moduleCards{[]byte(l.name), [][]byte{l.Card()}})
	}
	return c
}

func (s *story) add(cards ...Card) {
	s.t.Helper()
	if err := s.AddPeers(cards); err != nil {
		s.t.Fatal(err)
	}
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

// fail has a link report an error of the given scope.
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

// logged requires that just these lines have been logged since the test last looked.
func (s *story) logged(want ...string) {
	s.t.Helper()
	var got []string
	for line := range strings.Lines(s.logText.String()) {
		got = append(got, strings.NewReplacer("msg=", "", `"`, "", "\n", "").Replace(line))
	}
	if !slices.Equal(got, want) {
		s.t.Fatalf("at %v the log has %q, want %q", s.now, got, want)
	}
	s.logText.Reset()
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

func (o *storyOwner) Frame(*Path, []byte, []byte)            { o.frames++ }
func (*storyOwner) Place(_ *Path, _ []byte, size int) []byte { return make([]byte, size) }
func (o *storyOwner) Placing(p *Path, _ []byte, _, _ int)    { o.tellOf(p.route, "placing") }
func (o *storyOwner) Placed(p *Path, _ []byte, _ int)        { o.tellOf(p.route, "placed") }
func (o *storyOwner) Done(btl.Token, error)                  { o.told = append(o.told, "done") }
func (o *storyOwner) Ready(*Route)                           { o.ready++ }
func (o *storyOwner) FramesLost(*Path)                       { o.lost++ }
func (o *storyOwner) Event(e Event)                          { o.told = append(o.told, fmt.Sprint(e.Kind, " ", e.Rail)) }

func (o *storyOwner) SendFailed(p *Path) { o.told = append(o.told, "send failed "+p.Rail()) }

func (o *storyOwner) PeerExited(r *Route, _ error)     { o.tellOf(r, "exited") }
func (o *storyOwner) PeerTimedOut(r *Route, _ error)   { o.tellOf(r, "timed out") }
func (o *storyOwner) OutOfResources(r *Route, _ error) { o.tellOf(r, "out of resources") }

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
