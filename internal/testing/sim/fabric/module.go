package fabric

import (
	"slices"
	"time"

	"github.com/bits-and-blooms/bitset"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/sched"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
)

// A module is one rank's end of a rail. Its methods check the stack's side of
// the contract, and leave the rest to its links.
type module struct {
	btl.Base
	net     *Network
	rail    *Rail
	rank    int
	node    string
	process *coro.Process
	sink    btl.Sink
	notices []notice
	memory  memory

	incarnation    uint32
	peers          []*module       // the first incarnations, by rank
	successors     map[int]*module // the later ones that have been added
	added, removed bitset.BitSet
	links          []*link // in order of first use
	linkTo         map[*module]*link
	downUntil      time.Duration // Send fails

	inside  string // the method that is running
	closed  bool
	short   bool // it has no descriptor with which to dial
	broken  bool // it has failed for good
	gone    bool // closed or killed
	exited  bool // its process has gone
	refuses bool // once broken or gone, peers get errors and not silence

	armed  bool
	pump   sched.Bell // for the goroutine of an event-driven module
	pumpID int
}

// enter reports whether the stack may call a method now. If so, leave must follow.
func (m *module) enter(method string) bool {
	switch {
	case m.closed:
		m.breach("%s after Close", method)
	case m.sink == nil && method != "Close":
		m.breach("%s before Start", method)
	case m.inside != "":
		m.breach("%s during %s", method, m.inside)
	case m.pumpID != 0 && m.pumpID == m.net.loop.Goroutine():
		m.breach("%s inside a call to the sink", method)
	case !m.rail.Info.Polled && (method == "Poll" || method == "Arm"):
		m.breach("%s of an event-driven module", method)
	default:
		m.inside = method
		return true
	}
	return false
}

func (m *module) leave() { m.inside = "" }

func (m *module) checkOpen(method string) {
	if m.closed {
		m.breach("%s after Close", method)
	}
}

// pathTo returns the link to a peer that the stack may name, or nil.
func (m *module) pathTo(rank int) *link {
	if rank < 0 || !m.added.Test(uint(rank)) {
		m.breach("%s names rank %d, which the module does not reach", m.inside, rank)
		return nil
	}
	return m.link(rank)
}

func (m *module) Info() btl.Info {
	m.checkOpen("Info")
	return m.rail.Info
}

func (m *module) Card() []byte {
	m.checkOpen("Card")
	return []byte(m.rail.Info.Rail)
}

func (m *module) Start(sink btl.Sink) {
	m.checkOpen("Start")
	if m.sink != nil {
		m.breach("Start twice")
		return
	}
	m.sink = sink
	if !m.rail.Info.Polled {
		m.pump = m.process.NewBell()
		m.process.Go(m.runPump)
	}
}

func (m *module) AddPeers(peers []btl.Peer) (reach btl.Reach) {
	if !m.enter("AddPeers") {
		return reach
	}
	defer m.leave()
	for i, p := range peers {
		switch {
		case p.Rank == m.rank:
			reach.Set(i, errSelf)
		case m.rail.Local && p.Node != m.node:
			reach.Set(i, errElsewhere)
		case m.added.Test(uint(p.Rank)):
			m.breach("rank %d was added twice", p.Rank)
		default:
			if p.Incarnation > 0 {
				m.succeed(m.net.replacements[moduleKey{m.rail, p.Rank, p.Incarnation}])
			}
			m.added.Set(uint(p.Rank))
			m.removed.Clear(uint(p.Rank))
			reach.Set(i, nil)
			if m.peer(p.Rank).exited && m.rail.Info.SharesMemory {
				m.fail(p.Rank, errGone)
			}
		}
	}
	m.signal()
	return reach
}

// peer returns the incarnation of a rank that the module knows.
func (m *module) peer(rank int) *module {
	if p := m.successors[rank]; p != nil {
		return p
	}
	return m.peers[rank]
}

// succeed has the module know a new incarnation, and say no more of the last.
func (m *module) succeed(p *module) {
	if m.successors == nil {
		m.successors = make(map[int]*module)
	}
	m.successors[p.rank] = p
	m.notices = slices.DeleteFunc(m.notices, func(n notice) bool {
		return n.kind != done && n.rank == p.rank && btl.ScopeOf(n.error) != btl.ScopeModule
	})
}

func (m *module) RemovePeer(rank int) {
	if !m.enter("RemovePeer") {
		return
	}
	defer m.leave()
	m.net.loop.Tracef("%v: remove %d", m, rank)
	m.added.Clear(uint(rank))
	m.removed.Set(uint(rank))
	if l := m.linkTo[m.peer(rank)]; l != nil {
		l.abandon()
		l.back.drop(0)
		m.handBackIfPrompt()
	}
}

func (m *module) Reset(rank int) {
	if !m.enter("Reset") {
		return
	}
	defer m.leave()
	if l := m.linkTo[m.peer(rank)]; l != nil {
		m.net.loop.Tracef("%v: reset path to %d", m, rank)
		l.abandon()
		m.handBackIfPrompt()
	}
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if !m.enter("Send") {
		return btl.Copied, ErrContract
	}
	defer m.leave()
	l := m.pathTo(rank)
	if l == nil {
		return btl.Copied, ErrContract
	}
	if limit := m.rail.Info.MaxPayload; limit == 0 || len(f.Payload) > limit || len(f.Header) == 0 || len(f.Header) > btl.MaxHeader {
		m.breach("a frame of %d and %d bytes, with a limit of %d", len(f.Header), len(f.Payload), limit)
		return btl.Copied, ErrContract
	}
	result, err := l.send(f)
	if m.net.loop.Trace != nil {
		m.net.loop.Tracef("%v: send to %d: %x +%d: %s, %v", m, rank, f.Header, len(f.Payload),
			[]string{"copied", "borrowed", "full"}[result], err)
	}
	return result, err
}

func (m *module) Flush() {
	if !m.enter("Flush") {
		return
	}
	defer m.leave()
	for _, l := range m.links {
		l.flush()
	}
}

func (m *module) Poll() bool {
	if !m.enter("Poll") {
		return false
	}
	defer m.leave()
	m.armed = false
	return m.work()
}

func (m *module) Arm() bool {
	if !m.enter("Arm") {
		return false
	}
	defer m.leave()
	m.armed = !m.hasWork()
	return !m.armed
}

func (m *module) Quiesce() {
	if m.enter("Quiesce") {
		m.leave()
	}
}

func (m *module) Resume() {
	if m.enter("Resume") {
		m.leave()
	}
}

func (m *module) Memory() btl.Memory {
	m.checkOpen("Memory")
	if !m.rail.Memory {
		return nil
	}
	m.memory.module = m
	return &m.memory
}

func (m *module) Close() error {
	if !m.enter("Close") {
		return ErrContract
	}
	defer m.leave()
	m.net.loop.Tracef("%v: close", m)
	m.vanish(true)
	m.closed = true
	if m.pump != nil {
		m.pump.Ring() // it is between calls to the sink, and will make no more
	}
	m.handBack()
	return nil
}

// vanish takes the module off the network.
func (m *module) vanish(refuses bool) {
	if m.gone {
		return
	}
	m.gone, m.refuses = true, refuses
	for _, l := range m.links {
		wasOpen := l.open || l.back.open
		l.hangUp()
		l.drop(m.net.loop.Rand.IntN(2*len(l.queue) + 1))
		if m.rail.Info.Delivery == btl.BestEffort {
			l.back.drop(0)
		} else if refuses && wasOpen {
			m.net.loop.After(l.drainTime(), func() { l.back.fail(errReset) })
		}
	}
}
