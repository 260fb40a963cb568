package contract

import (
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

// A placer answers Sink.Place for an end. It is under r.mu.
type placer struct {
	open map[string]*placement // by header
	// discard has every payload go nowhere.
	discard bool
	// withdraw takes a buffer away if one read was not enough to fill it, as the
	// stack does when the same bytes have come by another rail.
	withdraw bool

	asked, withdrawn int
}

// A placement is a payload on its way in. Its buffer is nil for nowhere.
type placement struct {
	buf    []byte
	stored []byte // a copy of what Placing said was in place
}

func (e *end) place(from int, header []byte, size int) []byte {
	e.placer.asked++
	f := e.identify(from, header, size)
	switch {
	case f == nil:
		return nil
	case !f.bulk && !e.r.garbles:
		e.r.breach(rule.Bulk, "Sink.Place was asked about %v, which is not Bulk", f)
	}
	p := e.placer.open[string(header)]
	switch {
	case p == nil:
		p = new(placement)
		if !e.placer.discard {
			p.buf = make([]byte, size)
		}
		e.placer.open[string(header)] = p
	case e.placer.withdraw:
		e.withdraw(p)
	}
	return p.buf
}

func (e *end) placing(from int, header []byte, size, stored int) {
	f, p := e.identify(from, header, size), e.placer.open[string(header)]
	switch {
	case f == nil:
	case stored < 0 || stored > size:
		e.r.breach(rule.Placing, "Sink.Placing said that %d bytes of %v were in place", stored, f)
	case p != nil && p.buf != nil && stored > len(p.stored):
		p.stored = append(p.stored, p.buf[len(p.stored):stored]...)
	}
}

func (e *end) placed(from int, header []byte, size int) {
	r, p := e.r, e.placer.open[string(header)]
	delete(e.placer.open, string(header))
	f := e.identify(from, header, size)
	switch {
	case f == nil:
	case p == nil && size > 0:
		r.breach(rule.Placed, "Sink.Placed was called for %v twice, or without Sink.Place", f)
	case p == nil || p.buf == nil:
		f.arrived++
		f.checkCount()
	default:
		if diff := check.Diff(p.buf[:len(p.stored)], p.stored); diff != "" {
			r.breach(rule.Placing, "Sink.Placing said that %d bytes of %v were in place, and they were written afterwards, %s", len(p.stored), f, diff)
		}
		e.arrive(from, header, p.buf)
		r.retire(p, rule.Placed)
	}
}

func (e *end) afterPoll() {
	if !e.placer.withdraw { // only the goroutine that polls sets it
		return
	}
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	for _, p := range e.placer.open {
		e.withdraw(p)
	}
}

func (e *end) withdraw(p *placement) {
	if p.buf != nil {
		e.placer.withdrawn++
		e.r.retire(p, rule.PlaceAgain)
	}
}

// retire takes a placement's buffer out of the module's reach, by a rule.
func (r *rig) retire(p *placement, by string) {
	check.Spoil(p.buf)
	r.returned = append(r.returned, returned{p.buf, by})
	p.buf = nil
}
