// Package fabric is the simulator's network: a transport whose modules do the
// worst that the contract of package btl allows, and report any breach of the
// stack's side of it.
//
// A [Shape] says what the rails are and how they misbehave. Frames wait in a
// link, one for each rail and ordered pair of ranks that talk, until the receiving module
// takes them. Incidents strike at random frames, so they fall where the traffic is.
package fabric

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/sim/coro"
)

// Name is the name of the transport.
const Name = "sim"

// ErrContract is in the error of a run in which the stack broke the contract.
var ErrContract = errors.New("the stack broke the transport contract")

var (
	errReset     = errors.New("connection reset")
	errDown      = errors.New("network is down")
	errRefused   = errors.New("connection refused")
	errElsewhere = errors.New("on another node")
	errSelf      = errors.New("a rank does not reach itself")
	errBroken    = &btl.Error{Scope: btl.ScopeModule, Err: errors.New("the device has gone")}
	errGone      = &btl.Error{Scope: btl.ScopePeer, Err: errors.New("the process has gone")}
)

// A Network joins the processes of one job.
type Network struct {
	loop         *coro.Loop
	shape        Shape
	modules      [][]*module // the latest, by rail and then rank
	replacements map[moduleKey]*module
	cards        map[cardKey]*card
	incidents    int // still to come
	outage       time.Duration
	counts       Counts
}

// New returns a network with one rank for each process.
func New(loop *coro.Loop, shape Shape, processes []*coro.Process) *Network {
	n := &Network{loop: loop, shape: shape, replacements: make(map[moduleKey]*module), incidents: shape.Incidents, outage: shape.Outage}
	n.cards = make(map[cardKey]*card)
	for i := range shape.Rails {
		modules := make([]*module, len(processes))
		for rank, p := range processes {
			modules[rank] = &module{net: n, rail: &shape.Rails[i], rank: rank, process: p, peers: modules}
		}
		n.modules = append(n.modules, slices.Clone(modules))
	}
	return n
}

type moduleKey struct {
	rail        *Rail
	rank        int
	incarnation uint32
}

// Replace gives a rank that has exited a new process, on a node whose rails are as
// they were. An incarnation of which nobody has had a card can be used again.
func (n *Network) Replace(rank int, incarnation uint32, p *coro.Process) {
	for _, rail := range n.modules {
		old := rail[rank]
		m := &module{net: n, rail: old.rail, rank: rank, incarnation: incarnation, process: p, peers: old.peers}
		rail[rank], n.replacements[moduleKey{m.rail, rank, incarnation}] = m, m
		if incarnation == 0 {
			m.peers[rank] = m
		}
	}
}

// Transport returns the transport that every rank opens, once.
func (n *Network) Transport() btl.Transport {
	return btl.Transport{
		Name:    Name,
		Summary: "a virtual network",
		Open: func(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
			modules := make([]btl.Module, len(n.modules))
			for i, rail := range n.modules {
				rail[cfg.Rank].node = cfg.Node
				modules[i] = rail[cfg.Rank]
			}
			if n.shape.Crossed && cfg.Rank%2 == 1 {
				slices.Reverse(modules)
			}
			return modules, nil
		},
	}
}

// Counts returns what has happened so far.
func (n *Network) Counts() Counts { return n.counts }

// Links returns how many pairs of modules have had to do with each other.
func (n *Network) Links() (pairs int) {
	for _, m := range slices.Concat(n.modules...) {
		pairs += len(m.links)
	}
	return pairs / 2
}

// CutOff silences every rail of a rank for d.
func (n *Network) CutOff(rank int, d time.Duration) {
	for _, rail := range n.modules {
		rail[rank].takeDown(d)
	}
}

// RunShort keeps a rank from opening paths, for want of descriptors, or lets it again.
func (n *Network) RunShort(rank int, short bool) {
	for _, rail := range n.modules {
		rail[rank].short = short
	}
}

// Exited says that a rank's process has gone, after closing its modules or not.
// Some of what it had sent is lost. Rails that share memory report its death.
// Others refuse connections if its node is still up, and else are silent.
func (n *Network) Exited(rank int, nodeUp bool) {
	for _, rail := range n.modules {
		m := rail[rank]
		m.vanish(nodeUp)
		m.exited = true
		if !m.rail.Info.SharesMemory {
			continue
		}
		for _, peer := range rail {
			if l := peer.linkTo[m]; l == nil && peer.peer(rank) == m {
				peer.fail(rank, errGone)
			} else if l != nil {
				// What is left in shared memory is read before the death is seen.
				n.loop.After(l.back.drainTime(), func() { l.back.drop(0); l.fail(errGone) })
			}
		}
	}
}

// CheckClosed fails the run if a rank has left a module open.
func (n *Network) CheckClosed(rank int) {
	for _, rail := range n.modules {
		if m := rail[rank]; !m.closed {
			m.breach("the module was never closed")
		}
	}
}

// A Kind is something that a network counts.
type Kind int

// What a network counts: first the ordinary things, then the faults of single
// frames, then what flaws do, then the incidents.
const (
	Sent Kind = iota
	Borrowed
	Full
	Pieces
	Discarded
	Gets
	Puts
	PartialCopies // the Gets and Puts that start past the front of a region
	RefusedKeys
	BytesBetweenNodes // in frames, with their headers

	Lost
	Repeated
	Reordered
	BadHeaders
	BadPayloads
	Stalled
	FailedCopies

	LongCorrupted
	LongResets
	LongRefused
	LongDropped
	LongStuck
	EndlessCopies

	Silences
	OneWaySilences
	Resets
	OneSidedResets
	Downs
	Blackouts
	Cuts
	ModuleFailures
	Stops

	kinds
)

var kindNames = [kinds]string{
	"frames sent", "payloads borrowed", "full paths", "pieces placed", "pieces discarded", "gets", "puts", "copies at an offset", "keys refused",
	"bytes between nodes",
	"frames lost", "frames repeated", "frames reordered", "bad headers", "bad payloads", "stalls", "failed copies",
	"long frames corrupted", "long frames that reset", "long frames refused", "long frames dropped", "long frames stuck", "endless copies",
	"silences", "one-way silences", "resets", "one-sided resets", "rails down", "blackouts", "cuts for good",
	"module failures", "stopped ranks",
}

func (k Kind) String() string { return kindNames[k] }

// Counts holds a count for each Kind.
type Counts [kinds]int

func (m *module) String() string { return fmt.Sprintf("rank %d, rail %s", m.rank, m.rail.Info.Rail) }

func (m *module) breach(format string, args ...any) {
	m.net.loop.Fail(fmt.Errorf("%w: %v: %s", ErrContract, m, fmt.Sprintf(format, args...)))
}
