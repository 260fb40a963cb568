package conntest

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/credit"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/slab"
)

// A Rank stands in for an engine.
type Rank struct {
	Number   int
	Rails    *bml.Manager
	Modules  []*Module // by rail
	Endpoint reliable.Endpoint
	Peers    []*Peer // by rank, with this rank among them
	// Stopped makes the rank do nothing, and lose the frames that are delivered to it.
	Stopped bool

	// These hooks may be nil. OnProgress runs between a poll and the pumping of the peers,
	// OnTick after the peers' ticks, and OnDone when a module hands a buffer back.
	OnProgress func()
	OnTick     func(step time.Duration)
	OnDone     func(token btl.Token, err error)

	net    *Network
	cells  slab.Store
	credit credit.Pool
}

func (n *Network) openRank(number int) *Rank {
	n.tb.Helper()
	r := &Rank{Number: number, net: n, credit: credit.NewPool(64<<20, n.cfg.Ranks)}
	r.Endpoint = reliable.NewEndpoint(reliable.Config{
		Now: n.Now, Cells: &r.cells, CheckOthers: true, PeerTimeout: n.cfg.PeerTimeout, FirstSequence: FirstSequence,
	})
	cfg := bml.Config{
		Rank: number, Size: n.cfg.Ranks, Secret: []byte("secret"), PeerTimeout: n.cfg.PeerTimeout, FirstSequence: FirstSequence,
	}
	modules := make(map[string][]btl.Module)
	for i, rail := range n.cfg.Rails {
		m := &Module{rank: r, rail: i, info: rail.Info, removed: make(map[int]bool)}
		m.info.Polled = true
		m.info.MaxPayload = cmp.Or(rail.MaxPayload, 1024)
		if rail.Memory {
			m.Regions = &Regions{module: m, byKey: make(map[btl.Key]region)}
		}
		r.Modules = append(r.Modules, m)
		name := cmp.Or(rail.Transport, fmt.Sprint("rail", i))
		if modules[name] == nil {
			open := func(context.Context, *btl.Config) ([]btl.Module, error) { return modules[name], nil }
			cfg.Transports = append(cfg.Transports, bml.Use{Transport: btl.Transport{Name: name, Open: open}, Named: true})
		}
		modules[name] = append(modules[name], m)
	}
	if n.cfg.Crossed && number%2 == 1 {
		for _, rails := range modules {
			slices.Reverse(rails)
		}
	}
	var err error
	r.Rails, err = bml.Open(context.Background(), cfg, owner{rank: r})
	n.check(err)
	return r
}

// connect gives the rank a connection to every rank.
func (r *Rank) connect() {
	n := r.net
	n.tb.Helper()
	for _, other := range n.Ranks {
		card, err := bml.ParseCard(other.Rails.Card())
		n.check(err)
		n.check(r.Rails.AddPeers([]bml.Card{card}))
		route, err := r.Rails.Route(other.Number)
		n.check(err)
		p := &Peer{
			Rank: other.Number, at: r,
			Account: r.credit.Open(FirstSequence), Allowance: credit.NewAllowance(FirstSequence, uint32(r.credit.Floor())),
		}
		p.Conn = r.Endpoint.Open(host{p}, reliable.Peer{
			Route: route, Limits: route.Limits(), Self: other == r, Account: &p.Account, Allowance: &p.Allowance, Chunks: host{p},
		})
		r.Peers = append(r.Peers, p)
	}
}

// maxRounds is more rounds than a rank needs to send all that it can.
const maxRounds = 1 << 10

// Progress polls the rails and pumps the peers that are due, until there is nothing to do.
func (r *Rank) Progress() {
	if r.Stopped {
		return
	}
	for range maxRounds {
		worked := r.Rails.Poll()
		if r.OnProgress != nil {
			r.OnProgress()
		}
		if !worked && !slices.ContainsFunc(r.Peers, (*Peer).Due) {
			return
		}
		for _, p := range r.Peers {
			if p.due {
				p.due = false
				p.pump()
			}
		}
		r.Rails.Flush()
	}
	r.net.tb.Fatalf("rank %d never runs out of work", r.Number)
}

// runTimers is given the time since the last health tick.
func (r *Rank) runTimers(elapsed time.Duration) {
	if r.Stopped {
		return
	}
	if r.Endpoint.HasTimers() {
		for _, p := range r.Peers {
			p.Conn.LoseOverdue(r.net.now)
		}
	}
	if elapsed >= bml.TickInterval {
		r.Rails.Tick(elapsed)
		for _, p := range r.Peers {
			p.tick(bml.TickStep(elapsed))
		}
		if r.OnTick != nil {
			r.OnTick(bml.TickStep(elapsed))
		}
	}
	r.Progress()
}

// An owner is a rank as its rails see it.
type owner struct {
	bml.BaseOwner
	rank *Rank
}

func (o owner) Frame(path *bml.Path, header, payload []byte) {
	o.rank.Peers[path.Rank()].frameArrived(path, header, payload)
}

func (o owner) Place(path *bml.Path, header []byte, size int) []byte {
	_, dst := o.rank.Peers[path.Rank()].placement(path, header, size, false)
	return dst.Dst
}

func (o owner) Placing(path *bml.Path, header []byte, size, stored int) {
	o.rank.Peers[path.Rank()].placing(path, header, size, stored)
}

func (o owner) Placed(path *bml.Path, header []byte, size int) {
	o.rank.Peers[path.Rank()].placed(path, header, size)
}

func (o owner) Done(token btl.Token, err error) {
	if o.rank.OnDone != nil {
		o.rank.OnDone(token, err)
	}
}

func (o owner) Ready(route *bml.Route) {
	c := &o.rank.Peers[route.Rank()].Conn
	c.Refit()
	c.Schedule()
}

func (o owner) FramesLost(path *bml.Path) { o.rank.Peers[path.Rank()].Conn.FramesLost(path) }
func (o owner) SendFailed(path *bml.Path) { o.rank.Peers[path.Rank()].Conn.SendFailed(path) }

func (o owner) Interest(route *bml.Route) bml.Interest { return o.rank.Peers[route.Rank()].interest() }

func (o owner) PeerTimedOut(route *bml.Route, cause error) {
	host{o.rank.Peers[route.Rank()]}.GiveUp(cause)
}

func (o owner) PeerExited(route *bml.Route, cause error) {
	if p := o.rank.Peers[route.Rank()]; p.OnExit != nil {
		p.OnExit(cause)
	}
}
