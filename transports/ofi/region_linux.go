package ofi

import (
	"crypto/rand"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

// This file is the owner's side of remote memory. The owner judges every
// transfer, because providers cannot be left to: given a stale key or a bad
// range, tcp and verbs drop the connection, and shm either never answers or does
// not check at all.

// A region is memory that is lent to the job. The provider hears of it only when
// a transfer first needs RMA, so most regions cost no more than this entry.
type region struct {
	buf          []byte
	access       btl.Access
	registration *fabric.Registration
}

// A debt is a request that is yet to be answered. A Store has been judged and
// carried out. The others are judged when there is room for the answer, since the
// region may be gone by then.
type debt struct {
	wire.Request
	verdict wire.Verdict
}

var errRequest = errors.New("it made an impossible request")

func refusal(why error) error { return &btl.Error{Scope: btl.ScopeOperation, Err: why} }

func (m *module) Register(buf []byte, access btl.Access) (btl.Key, error) {
	var key btl.Key
	if len(buf) == 0 {
		return key, refusal(errors.New("a region cannot be empty"))
	}
	rand.Read(key[:len(wire.RegionID{})])
	m.regions[wire.RegionID(key[:])] = &region{buf: buf, access: access}
	return key, nil
}

func (m *module) Deregister(key btl.Key) { m.deregister(wire.RegionID(key[:])) }

func (m *module) deregister(id wire.RegionID) {
	r := m.regions[id]
	delete(m.regions, id)
	if r == nil || r.registration == nil {
		return
	}
	if err := r.registration.Close(); err != nil {
		m.logger.Warn("libfabric would not release a region, which stays pinned", "reason", err)
		m.stuck = append(m.stuck, r.registration)
	}
}

func (*module) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (*module) Free([]byte) error         { return errors.ErrUnsupported }

// judge returns the region of a request, if the whole transfer is allowed.
func (m *module) judge(q *wire.Request) (*region, wire.Verdict) {
	r, need := m.regions[q.Region], btl.Readable
	if q.Verb.Writes() {
		need = btl.Writable
	}
	switch {
	case r == nil:
		return nil, wire.Stale
	case r.access&need == 0:
		return nil, wire.Forbidden
	case q.Offset > uint64(len(r.buf)) || q.Size > uint64(len(r.buf))-q.Offset:
		return nil, wire.OutOfBounds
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
		var r *region
		r, d.verdict = m.judge(&q)
		if r != nil {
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
	case r == nil:
		return verdict, nil
	case d.Verb == wire.Load:
		return verdict, r.piece(&d.Request)
	}
	if err := m.expose(r); err != nil {
		m.logger.Debug("a transfer goes as messages", "bytes", len(r.buf), "reason", err)
		return wire.Unregistered, nil
	}
	return verdict, r.registration.Handle()
}

// expose registers a region with the provider, for no more access than RMA needs.
func (m *module) expose(r *region) (err error) {
	if r.registration != nil {
		return nil
	}
	var access fabric.Access
	if r.access&btl.Readable != 0 {
		access |= fabric.PeersRead
	}
	if r.access&btl.Writable != 0 && m.rmaWrites {
		access |= fabric.PeersWrite
	}
	r.registration, err = m.endpoint.Register(r.buf, access)
	return err
}
