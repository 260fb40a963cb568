package fabric

import (
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

// never is later than any run ends.
const never = 1000 * time.Hour

// spend returns the length of an outage, and takes it from the shape's budget.
func (n *Network) spend() time.Duration {
	d := min(n.loop.Between(200*time.Microsecond, 4*n.shape.Outage+time.Millisecond), n.outage*3/4)
	n.outage -= d
	return d
}

// stall returns how long a frame is held up: mostly for a moment, and sometimes
// long enough that the stack gives up on the rail.
func (n *Network) stall() time.Duration {
	n.counts[Stalled]++
	if n.loop.Chance(0.2) {
		return n.spend()
	}
	return n.loop.Between(10*time.Microsecond, 2*time.Millisecond)
}

// maybeStrike may set off an incident near a link that has just taken a frame.
func (n *Network) maybeStrike(l *link) {
	if n.incidents == 0 || !n.loop.Chance(n.shape.IncidentRate) {
		return
	}
	n.incidents--
	if coin(n.loop.Rand) {
		l = l.back
	}
	kind := Silences + Kind(n.loop.Rand.IntN(int(kinds-Silences)))
	forGood := kind == Cuts || kind == ModuleFailures
	if forGood && l.from.rail == &n.shape.Rails[0] || kind == Cuts && l.promise() == btl.Durable {
		kind = Resets
	}
	n.loop.After(n.loop.Between(100*time.Nanosecond, 4*l.from.rail.Info.Latency), func() { n.strike(kind, l) })
}

func (n *Network) strike(kind Kind, l *link) {
	n.counts[kind]++
	n.loop.Tracef("%v: INCIDENT, towards %d: %v", l.from, l.to.rank, kind)
	switch kind {
	case Silences:
		d := n.spend()
		l.silence(d)
		l.back.silence(d)
	case OneWaySilences:
		l.silence(n.spend())
	case Resets:
		l.fail(errReset)
		l.back.fail(errReset)
	case OneSidedResets:
		l.fail(errReset)
	case Downs:
		l.from.takeDown(n.spend())
	case Blackouts:
		d := n.spend()
		for _, rail := range n.modules {
			rail[l.from.rank].takeDown(d)
		}
	case Cuts:
		l.silence(never)
		if coin(n.loop.Rand) {
			l.back.silence(never)
		}
	case ModuleFailures:
		l.from.breakDown()
	case Stops:
		d := n.spend()
		n.loop.Tracef("rank %d stops for %v", l.from.rank, d)
		l.from.process.Stop(d)
	}
}

// silence lets nothing through for d. A best-effort rail loses what is sent
// meanwhile, and the others deliver it afterwards.
func (l *link) silence(d time.Duration) {
	l.from.net.loop.Tracef("%v: silent towards %d for %v", l.from, l.to.rank, d)
	l.silentUntil = max(l.silentUntil, l.now()+d)
	l.wakeAt(l.silentUntil)
	if l.promise() == btl.BestEffort {
		l.drop(0)
	}
}

// takeDown is an interface that is down for d: its own rank gets errors, and
// the peers get silence.
func (m *module) takeDown(d time.Duration) {
	m.downUntil = max(m.downUntil, m.net.loop.Now()+d)
	for _, l := range m.links {
		l.silence(d)
		l.back.silence(d)
	}
}

// breakDown fails the module for good. A durable one is still drained.
func (m *module) breakDown() {
	if m.broken || m.gone {
		return
	}
	m.broken, m.refuses = true, coin(m.net.loop.Rand)
	m.notify(notice{kind: failed, rank: (m.rank + 1) % len(m.peers), error: errBroken})
	for _, out := range m.links {
		if l := out.back; m.refuses && l.open && l.promise() != btl.BestEffort {
			l.fail(errReset)
		}
	}
}
