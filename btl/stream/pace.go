package stream

// A poll can read a descriptor outright, which is the fastest way to a frame that
// is expected there, or sweep: ask epoll about them all, and then read. It can
// also do neither, which keeps a rail that stands by from slowing one that works.
const (
	// warmPolls is how many polls a link counts as hot for after its last use.
	warmPolls = 1024
	// The polls from one sweep to the next, with hot links and without.
	hotSweep, coldSweep = 16, 64
)

// A pace decides which of those each poll does. A sweep comes at least once in
// coldSweep polls, whatever happens.
type pace struct {
	direct int // how many links are descriptors
	// hot holds the links to read outright, each until the poll in cools.
	hot   [2]*link
	cools [2]uint64

	now   uint64 // counts polls
	sweep uint64 // the poll of the next sweep
	// Until the poll crowded, more is going on than hot can hold, so every poll sweeps.
	crowded uint64
}

func (p *pace) add(l *link) {
	if l.direct {
		p.direct++
		p.touch(l)
		p.sweepNext()
	}
}

func (p *pace) remove(l *link) {
	if l.direct {
		p.direct--
	}
	for i := range p.hot {
		if p.hot[i] == l {
			p.hot[i] = nil
		}
	}
}

// touch notes that a link has been read or written, and so is likely to be again.
func (p *pace) touch(l *link) {
	if !l.direct {
		return
	}
	until := p.now + warmPolls
	i := 0
	if p.hot[0] != l && (p.hot[1] == l || p.hot[0] != nil) {
		i = 1
	}
	if l.blocked || (p.hot[i] != nil && p.hot[i] != l) {
		p.crowded = until
	}
	p.hot[i], p.cools[i] = l, until
}

// readsOutright reports whether the polls that do not sweep read a link, and are most of all.
func (p *pace) readsOutright(l *link) bool {
	return p.now >= p.crowded && (p.hot[0] == l || p.hot[1] == l)
}

func (p *pace) sweepNext() { p.sweep = p.now }

// tick starts a poll, and reports whether it sweeps. If not, it reads the hot links.
func (p *pace) tick() (sweep bool) {
	p.now++
	if p.now < p.sweep && p.now >= p.crowded {
		return false
	}
	p.sweep = p.now + coldSweep
	for i, l := range p.hot {
		if p.now >= p.cools[i] {
			p.hot[i] = nil
		} else if l != nil {
			p.sweep = p.now + hotSweep
		}
	}
	return true
}
