package contract

import "github.com/railyard-mpi/railyard/conformance/internal/check"

// A placer answers Sink.Place for an end. It is under r.mu.
type placer struct {
	open map[string]*placement // by header
	// discard has every payload go nowhere.
	discard bool
	// withdraw takes a buffer away if one Poll was not enough to fill it, as
	// the stack does when the same bytes have come by another rail.
	withdraw bool

	asked, withdrawn int
}

// A placement is a payload on its way in. Its buffer is nil for nowhere.
type placement struct{ buf []byte }

func (e *end) place(header []byte, size int) []byte {
	e.placer.asked++
	f := e.r.ledger[string(header)]
	switch {
	case f == nil || f.size != size:
		e.r.damage(header, "Sink.Place was asked about a frame that nobody sent")
		return nil
	case !f.bulk:
		e.r.t.Errorf("Sink.Place was asked about %v, which is not Bulk", f)
	}
	p := e.placer.open[string(header)]
	if p == nil {
		p = new(placement)
		if !e.placer.discard {
			p.buf = make([]byte, size)
		}
		e.placer.open[string(header)] = p
	}
	return p.buf
}

func (e *end) placed(from int, header []byte) {
	p := e.placer.open[string(header)]
	delete(e.placer.open, string(header))
	switch {
	case p == nil: // the payload is empty, or the header damaged
		e.r.arrive(e, from, header, nil)
	case p.buf != nil:
		e.r.arrive(e, from, header, p.buf)
		e.r.retire(p)
	default:
		e.r.ledger[string(header)].arrived++
	}
}

func (e *end) afterPoll() {
	if !e.placer.withdraw { // only the goroutine that polls sets it
		return
	}
	e.r.mu.Lock()
	defer e.r.mu.Unlock()
	for _, p := range e.placer.open {
		if p.buf != nil {
			e.placer.withdrawn++
			e.r.retire(p)
		}
	}
}

// retire takes a placement's buffer out of the module's reach.
func (r *rig) retire(p *placement) {
	check.Spoil(p.buf)
	r.returned = append(r.returned, p.buf)
	p.buf = nil
}
