package ofi

import (
	"crypto/rand"
	"errors"
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// This file is the owner's side of remote memory. The owner judges every request, because
// providers cannot be left to: given a stale key or a bad range, tcp and verbs drop the
// connection, opx crashes, and shm either never answers or does not check at all. Only a long
// region that peers may read directly is registered at once, and has a seal to speak for it.

// A region is memory that is lent to the job.
type region struct {
	buf    []byte
	access btl.Access
	// These are set if its key holds a handle.
	sealed   bool
	seal     uint16
	readable hold
	// writable is made when a peer first asks for a grant. It is not cached, since closing it is
	// what stops a write.
	writable *fabric.Registration
}

// A debt is a request that is yet to be answered. A Store has been judged and
// carried out. The others are judged when there is room for the answer, since the
// region may be gone by then.
type debt struct {
	wire.Request
	verdict wire.Verdict
}

// stuck keeps for good the memory that a provider would not stop writing to.
var stuck sync.Map

var errRequest = errors.New("it made an impossible request")

func refusal(why error) error { return &btl.Error{Scope: btl.ScopeOperation, Err: why} }

func (m *module) Register(buf []byte, access btl.Access) (btl.Key, error) {
	var key btl.Key
	if len(buf) == 0 {
		return key, refusal(errors.New("a region cannot be empty"))
	}
	r := region{buf: buf, access: access}
	if remote, ok := m.expose(&r); ok {
		r.sealed = true
		key, r.seal = m.seals.set(remote, len(buf))
	} else {
		rand.Read(key[len(key)-len(wire.RegionID{}):])
	}
	if len(buf) >= minDirect {
		m.alarm.stir()
	}
	m.regions[wire.ID(key)] = r
	return key, nil
}

// expose registers a region for peers to read directly, if that is possible and worth it.
func (m *module) expose(r *region) (wire.Remote, bool) {
	if len(r.buf) < minDirect || r.access&btl.Readable == 0 || m.seals == nil || !m.seals.hasRoom() || m.broken != nil {
		return wire.Remote{}, false
	}
	access := fabric.PeersRead
	if r.access&btl.Writable != 0 {
		access |= fabric.ReadInto | fabric.WriteFrom // so that it serves this rank's own transfers too
	}
	var err error
	if r.readable, err = m.cache.Get(r.buf, access); err != nil {
		m.warnOfStaging(err)
		return wire.Remote{}, false
	}
	address, key := r.readable.Registration().Remote()
	return wire.Remote{Address: address + r.readable.Offset(r.buf), Key: key}, true
}

func (m *module) Deregister(key btl.Key) { m.deregister(wire.ID(key)) }

func (m *module) deregister(id wire.RegionID) {
	r := m.regions[id]
	delete(m.regions, id)
	if r.sealed {
		m.seals.clear(r.seal)
		m.letGo(r.readable)
	}
	if r.writable == nil {
		return
	}
	if err := r.writable.Close(); err != nil {
		stuck.Store(&r.buf[0], true)
		m.logger.Warn("libfabric would not release a region, which stays pinned", "reason", err)
	}
}

// letGo ends a hold, and has the ticks age the registration if the cache keeps it.
func (m *module) letGo(h hold) {
	m.cache.Release(h)
	switch {
	case m.broken != nil || m.closed:
		m.cache.Flush()
	case m.cache.Idle():
		m.alarm.wantTick()
	}
}

func (*module) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (*module) Free([]byte) error         { return errors.ErrUnsupported }

// judge returns the region of a request, and whether the whole transfer is allowed.
func (m *module) judge(q *wire.Request) (region, wire.Verdict) {
	r, need := m.regions[q.Region], btl.Readable
	if q.Verb.Writes() {
		need = btl.Writable
	}
	switch {
	case r.buf == nil:
		return r, wire.Stale
	case r.access&need == 0:
		return r, wire.Forbidden
	case q.Offset > uint64(len(r.buf)) || q.Size > uint64(len(r.buf))-q.Offset:
		return r, wire.OutOfBounds
	}
	return r, wire.Allowed
}

func (r *region) piece(q *wire.Request) []byte { return r.buf[q.Offset+q.Start:][:q.Length] }

// requested takes a peer's request.
func (m *module) requested(p *path, header, payload []byte) error {
	q, err := wire.DecodeRequest(header)
	switch {
	case err != nil:
		return err
	case len(p.owed) == maxRequests || int(q.Length) > m.info.MaxPayload || q.Verb == wire.Store && len(payload) != int(q.Length):
		return errRequest
	}
	d := debt{Request: q}
	if q.Verb == wire.Store {
		var r region
		r, d.verdict = m.judge(&q)
		if d.verdict == wire.Allowed {
			copy(r.piece(&q), payload)
		}
	}
	p.owed = append(p.owed, d)
	return nil
}

// answer gathers as many answers as the path has room for.
func (m *module) answer(p *path) {
	n := 0
	for ; n < len(p.owed); n++ {
		d := &p.owed[n]
		verdict, payload := m.decide(d)
		if !m.reserve(p, wire.AnswerSize+len(payload)) {
			break
		}
		header := wire.Answer{Tag: d.Tag, Verdict: verdict}.Encode()
		p.record(wire.Reply, header[:], payload)
	}
	p.owed = slices.Delete(p.owed, 0, min(n, len(p.owed))) // none is left if the path has failed
}

func (m *module) decide(d *debt) (wire.Verdict, []byte) {
	if d.Verb == wire.Store {
		return d.verdict, nil
	}
	r, verdict := m.judge(&d.Request)
	switch {
	case verdict != wire.Allowed:
		return verdict, nil
	case d.Verb == wire.Load:
		return verdict, r.piece(&d.Request)
	}
	if r.writable == nil {
		if !m.rma.writes {
			return wire.Unregistered, nil
		}
		var err error
		if r.writable, err = m.cache.Register(r.buf, fabric.PeersWrite); err != nil {
			m.warnOfStaging(err)
			return wire.Unregistered, nil
		}
		m.regions[d.Region] = r
	}
	address, key := r.writable.Remote()
	return verdict, wire.Grant{Remote: wire.Remote{Address: address, Key: key}, Size: uint64(len(r.buf))}.Encode()
}
