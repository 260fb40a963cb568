package membership

import (
	"iter"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

// A rank is a Host, and drives its Job as the engine does. It is Stopped once it has ended.
type rank struct {
	*conntest.Rank
	w     *world
	job   Job
	peers []*peer // those that have been used

	// A test sets these.
	stalled      time.Duration
	replaces     bool
	incarnations map[int]uint32
	steps        uint64

	// These are what the Job has told the host.
	gaveUp    []int
	aborts    []int
	expired   error
	wantsTick bool

	lingering, resigning, carryingOut bool
}

func newRank(w *world, base *conntest.Rank) *rank {
	r := &rank{Rank: base, w: w}
	r.job = New(Config{
		Rank: r.Number, Size: len(w.nodes), Node: r.Node(r.Number), PeerTimeout: timeout, Now: w.Now, Leaving: r.Endpoint.QueueOnlyNews,
	}, r)
	r.OnProgress = r.progress
	r.OnTick = func(step time.Duration) {
		r.job.TickWatch(step)
		if r.lingering {
			r.job.TickLinger(step)
		}
	}
	for _, p := range r.Peers {
		r.hook(p)
	}
	return r
}

// hook makes a member only when it is first needed, as the engine does.
func (r *rank) hook(p *conntest.Peer) {
	m := func() *Member { return r.Reach(p.Rank) }
	p.Hooks = conntest.Hooks{
		Admits: func(k wire.Kind, path *bml.Path, h wire.Header) bool {
			if m().Is(Dismissed) {
				m().HandleDismissed(k, path, h)
			}
			return !m().Is(Faulted | Dismissed)
		},
		OnFrame: func(a conntest.Arrival) {
			if a.Kind.Part() == wire.Membership {
				m().Handle(a.Kind, a.Path, a.Header, a.Payload)
			} else {
				r.peer(p.Rank).messages++
			}
		},
		OnPump: func() { r.peer(p.Rank).pump() },
		OnTick: func(step time.Duration) {
			if r.Find(p.Rank) != nil {
				r.peer(p.Rank).tick(step)
			}
		},
		Gone: func() bool { return r.Find(p.Rank) != nil && m().Is(Gone|Dismissed) },
		Interest: func() bml.Interest {
			switch {
			case r.Find(p.Rank) == nil:
				return bml.Idle
			case r.peer(p.Rank).awaited:
				return max(bml.Waiting, m().Interest())
			}
			return m().Interest()
		},
		OnFault:        func(what string) { m().Fault(what) },
		OnGiveUp:       func(cause error) { m().GiveUp(cause) },
		OnExit:         func(cause error) { m().Exited(cause) },
		OnFirstContact: func() { m().FirstContact() },
		OnAcked:        func(bool) { r.job.Acked() },
	}
}

func (r *rank) progress() {
	if r.Stopped || r.carryingOut {
		return
	}
	if r.job.Pending() {
		r.carryingOut = true
		r.job.CarryOut()
		r.carryingOut = false
	}
	switch {
	case r.expired != nil:
		r.abort(r.expired)
	case r.resigning && r.job.Released():
		r.job.TellOwnEnd()
		r.end()
	case r.lingering && r.job.Linger(r.steps) && !r.job.LingerAgain():
		r.job.HurryGoodbyes()
		r.end()
	}
}

func (r *rank) watch() {
	if r.job.Watch() {
		r.Rails.SetUnsupervised()
	}
}

func (r *rank) close() {
	r.job.BeginClose()
	r.lingering = true
}

func (r *rank) resign(code int) { r.resigning = r.job.Resign(code, errCrash) }

func (r *rank) abort(cause error) {
	if r.job.Abort(cause) {
		r.job.TellOwnEnd()
	}
	r.end()
}

func (r *rank) pump() {
	for _, p := range r.peers {
		p.pump()
	}
}

func (r *rank) end() {
	r.pump()
	r.Stopped = true
}

func (r *rank) ended() bool { return r.Stopped }

func (r *rank) peer(of int) *peer {
	i := slices.IndexFunc(r.peers, func(p *peer) bool { return p.Rank == of })
	if i >= 0 {
		return r.peers[i]
	}
	p := &peer{Peer: r.Peers[of], at: r}
	p.member = r.job.NewMember(of, p, &p.Conn)
	r.peers = append(r.peers, p)
	return p
}

func (r *rank) Find(rank int) *Member {
	for _, p := range r.peers {
		if p.Rank == rank {
			return &p.member
		}
	}
	return nil
}

func (r *rank) Members() iter.Seq[*Member] {
	return func(yield func(*Member) bool) {
		for _, p := range r.peers {
			if !yield(&p.member) {
				return
			}
		}
	}
}

// Record gives a rank that has never been used no route.
func (r *rank) Record(rank int) *Member {
	if r.Find(rank) == nil {
		r.peer(rank).Disconnect()
	}
	return r.Find(rank)
}

func (r *rank) Drain() {
	r.w.deliver(func(f *conntest.Frame) bool { return f.To == r.Number })
	r.pump()
	r.Flush()
}

// Flush delivers this rank's frames, which the network would lose with a connection that is reset.
func (r *rank) Flush() { r.w.deliver(func(f *conntest.Frame) bool { return f.From == r.Number }) }

func (r *rank) Expire(cause error) {
	r.expired = cause
	r.job.Expire(cause)
}

func (r *rank) Reach(rank int) *Member             { return &r.peer(rank).member }
func (r *rank) Incarnation(rank int) uint32        { return r.incarnations[rank] }
func (r *rank) Node(rank int) string               { return r.w.nodes[rank : rank+1] }
func (r *rank) Paused(time.Duration) time.Duration { return r.stalled }
func (r *rank) Replaces() bool                     { return r.replaces }
func (r *rank) GaveUp(rank int, _ uint32, _ error) { r.gaveUp = append(r.gaveUp, rank) }
func (r *rank) Aborted(code int, _ error)          { r.aborts = append(r.aborts, code) }
func (r *rank) WantTick()                          { r.wantsTick = true }

// A peer is a Peer.
type peer struct {
	*conntest.Peer
	at     *rank
	member Member

	// A test sets these.
	occupied, awaited, pinned bool

	messages int
	unheeded []bool // the argument of each call of Unheeded
}

func (p *peer) pump() {
	switch m := &p.member; {
	case p.Conn.Route() == nil:
	case m.Is(Dismissed):
		m.SendDismissals()
	case m.Is(Gone):
		p.Conn.SendStatus()
	default:
		p.Conn.SendStatus()
		m.SendTrials()
		p.Conn.SendPending()
	}
}

func (p *peer) tick(step time.Duration) {
	m := &p.member
	if m.Is(Gone) {
		m.TickGone(p.Conn.Now())
		return
	}
	p.Conn.Tick()
	m.TickDelay(step)
	if !m.Is(Dismissed) {
		stalled, size := p.Conn.TickStalls(step)
		m.TickDoubt(step, stalled, size)
	}
}

func (p *peer) Left(why error) {
	if p.member.Is(Gone) {
		p.at.w.t.Errorf("to rank %d, rank %d goes a second time: %v", p.at.Number, p.Rank, why)
	}
	p.member.MarkGone(why)
	p.Conn.Drop()
}

func (p *peer) Failed(v *Verdict) {
	p.member.Fail(v)
	p.Left(p.member.Explain(v))
	p.member.ShutOut(v)
}

func (p *peer) gone() bool            { return p.member.Is(Gone) }
func (p *peer) disconnected() bool    { return p.Conn.Route() == nil }
func (p *peer) Occupied() bool        { return p.occupied }
func (p *peer) Awaited() bool         { return p.awaited }
func (p *peer) Messaged() bool        { return p.messages > 0 }
func (p *peer) Pinned() bool          { return p.pinned }
func (p *peer) Unheeded(certain bool) { p.unheeded = append(p.unheeded, certain) }
