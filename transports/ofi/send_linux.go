package ofi

import (
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const (
	// gatherLimit is the length up to which records share a message.
	gatherLimit = 4096
	// longMessage is the length from which a message is taken for part of a long transfer.
	longMessage = maxInject - messageOverhead
	// maxPosted is the most slots of one path that the provider may have.
	maxPosted = 16
	// controlReserve is how many more may be used by messages other than Data.
	controlReserve = 4
)

// An outbox is a path's messages on their way to the provider: gathered, then
// stamped and queued, then posted.
type outbox struct {
	gathering *slot
	queue     []*slot // empty unless the provider is busy
	posted    watchdog[*slot]
	// retry holds the path while the provider is busy, or there is no slot to be had.
	retry backoff
}

func (m *module) Send(rank int, f *btl.Frame) (btl.Result, error) {
	p, err := m.usable(rank)
	if err != nil {
		return btl.Full, err
	}
	if !m.reserve(p, len(f.Header)+len(f.Payload)) {
		p.wantsRoom = true
		return btl.Full, nil
	}
	p.record(wire.Frame, f.Header, f.Payload)
	switch {
	case !f.More || len(p.outbox.gathering.Bytes) >= gatherLimit:
		m.dispatch(p)
	case !p.isHolding:
		p.isHolding, m.holding = true, append(m.holding, p)
	}
	return btl.Copied, nil
}

func (m *module) Flush() {
	for _, p := range m.holding {
		p.isHolding = false
		m.alarm.rouse()
		m.dispatch(p)
	}
	m.holding = m.holding[:0]
}

// hasRoom reports whether a path may begin another Data message.
func (p *path) hasRoom() bool {
	o := &p.outbox
	return p.state == established && p.session.hasRoom() && o.posted.len() < maxPosted && !o.retry.holds()
}

// reserve makes room for a record with the given bytes of header and payload, or
// reports that there is none. It may fail the path.
func (m *module) reserve(p *path, size int) bool {
	o := &p.outbox
	if s := o.gathering; s != nil {
		if len(s.Bytes)+wire.RecordOverhead+size <= min(gatherLimit, cap(s.Bytes)) {
			return true
		}
		m.dispatch(p)
	}
	if !p.hasRoom() {
		return false
	}
	o.gathering = m.take(p)
	if o.gathering == nil {
		return false
	}
	o.gathering.Bytes = o.gathering.Bytes[:wire.PrefixSize]
	return true
}

// take returns a slot, or stalls the path until one may have come back.
func (m *module) take(p *path) *slot {
	s, err := m.pool.Get()
	if err != nil {
		if p.outbox.retry.since.IsZero() {
			m.logger.Debug("no staging buffer", "peer", p.rank(), "reason", err)
		}
		m.stall(p)
	}
	return s
}

// record adds a record for which room has been reserved.
func (p *path) record(t wire.Type, header, payload []byte) {
	s := p.outbox.gathering
	s.Bytes = wire.AppendRecord(s.Bytes, t, header, payload)
}

// dispatch sends the records that have been gathered.
func (m *module) dispatch(p *path) {
	s := p.outbox.gathering
	if s == nil {
		return
	}
	p.outbox.gathering = nil
	p.session.stamp(wire.Data).Put(s.Bytes)
	m.watch(p)
	m.enqueue(p, s)
}

func (m *module) takesControl(p *path) bool {
	o := &p.outbox
	return m.broken == nil && len(o.queue) < controlReserve && o.posted.len() < maxPosted+controlReserve
}

// control sends a message other than Data, or drops it if the path is clogged.
// Whoever needs one asks again.
func (m *module) control(p *path, prefix wire.Prefix, body []byte) {
	if !m.takesControl(p) {
		return
	}
	if s := m.take(p); s != nil {
		s.Bytes = append(s.Bytes[:wire.PrefixSize], body...)
		prefix.Put(s.Bytes)
		m.enqueue(p, s)
	}
}

func (m *module) enqueue(p *path, s *slot) {
	o := &p.outbox
	o.queue = append(o.queue, s)
	if !o.retry.holds() {
		m.drain(p)
	}
}

// drain posts the queued messages, in order, for as long as the provider takes them.
func (m *module) drain(p *path) {
	o := &p.outbox
	for len(o.queue) > 0 {
		switch err := m.post(p, o.queue[0]); {
		case err == nil:
			o.queue = slices.Delete(o.queue, 0, 1)
			o.retry.accepted()
		case errors.Is(err, fabric.ErrAgain):
			m.stall(p)
			return
		default:
			m.fail(p, err)
			return
		}
	}
}

func (m *module) post(p *path, s *slot) error {
	if len(s.Bytes) >= longMessage {
		m.alarm.stir()
	}
	if len(s.Bytes) <= m.injectLimit {
		err := m.endpoint.Inject(p.address, &s.Buffer)
		if err == nil {
			m.pool.Put(s)
		}
		return err
	}
	err := m.endpoint.Send(p.address, &s.Buffer)
	if err == nil {
		s.Use = use{role: sending, path: p, epoch: p.epoch}
		p.outbox.posted.add(s)
	}
	return err
}

// stall has the path tried again later.
func (m *module) stall(p *path) {
	p.outbox.retry.refused()
	m.schedule(p)
}

// retry ends a stall if its time has come.
func (m *module) retry(p *path) {
	switch o := &p.outbox; {
	case !o.retry.expire():
	case p.state == closed && time.Since(o.retry.since) > dialTimeout:
		m.discardQueue(p)
	default:
		m.drain(p)
	}
}

func (m *module) discardQueue(p *path) {
	o := &p.outbox
	if o.gathering != nil {
		m.pool.Put(o.gathering)
	}
	for _, s := range o.queue {
		m.pool.Put(s)
	}
	*o = outbox{posted: o.posted}
}
