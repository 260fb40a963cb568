package fabric

import (
	"errors"
	"math/rand/v2"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// A Flaw is a fault that never heals. It strikes every frame whose payload is longer than
// some length, so the rail answers every probe.
type Flaw struct {
	// Kind is one of the Long kinds or EndlessCopies, or else 0 for no flaw.
	Kind   Kind
	Longer int
	// Node, unless it is "", confines the flaw to frames that enter that node, that leave it,
	// or both.
	Node    string
	In, Out bool
}

var errTooLong = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("message too long")}

// RandomFlaw returns a flaw that the rail can have, on every link.
func (rail *Rail) RandomFlaw(r *rand.Rand) Flaw {
	kinds := []Kind{LongResets, LongRefused}
	if !rail.Info.Intact {
		kinds = append(kinds, LongCorrupted, LongCorrupted)
	}
	if rail.Info.Delivery != btl.Durable {
		kinds = append(kinds, LongDropped)
	}
	if rail.Info.Delivery == btl.Sound {
		kinds = append(kinds, LongStuck)
	}
	if rail.Memory && !rail.Info.SharesMemory {
		kinds = append(kinds, EndlessCopies)
	}
	return Flaw{Kind: oneOf(r, kinds...), Longer: oneOf(r, 70, 90, 110)}
}

// flaw returns the kind of flaw that strikes a payload on the link, or 0.
func (l *link) flaw(size int) Kind {
	f := l.from.rail.Flaw
	crosses := l.from.node != l.to.node && (f.Out && l.from.node == f.Node || f.In && l.to.node == f.Node)
	if size <= f.Longer || f.Node != "" && !crosses {
		return 0
	}
	return f.Kind
}

// refuseLong returns the error with which Send answers a frame, if a flaw has it do so. A
// durable rail could not take one and then lose it.
func (l *link) refuseLong(f *btl.Frame) error {
	switch kind := l.flaw(len(f.Payload)); {
	case kind == LongRefused:
		l.from.net.counts[kind]++
		return errTooLong
	case kind == LongResets && l.promise() == btl.Durable:
		l.from.net.counts[kind]++
		l.reset()
		return errReset
	}
	return nil
}

// spoil has a flaw strike a frame on the wire, and reports whether that is the end of it.
func (l *link) spoil(p *packet) (gone bool) {
	n, kind := l.from.net, l.flaw(len(p.payload))
	switch kind {
	case LongCorrupted:
		p.payload[l.from.rail.Flaw.Longer] ^= 0x55
	case LongDropped: // on a sound rail that breaks its promise
		l.endLoan(p)
		l.offerRoom()
	case LongResets, LongStuck:
		// It holds up all behind it, until the connection is given up or breaks.
		p.due, l.queue = never, append(l.queue, p)
		wait, attempt := l.from.rail.Info.Latency, l.attempt
		if kind == LongStuck {
			wait = oneOf(n.loop.Rand, 600*time.Millisecond, never)
		}
		n.loop.After(wait, func() {
			if attempt == l.attempt {
				l.fail(errReset)
			}
		})
	default:
		return false
	}
	n.counts[kind]++
	return kind != LongCorrupted
}
