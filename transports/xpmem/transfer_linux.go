package xpmem

import (
	"errors"
	"fmt"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

const (
	// maxPiece is the most that one call copies, so that the rank's other work,
	// and Go's scheduler, get their turn during a long transfer.
	maxPiece = 1 << 20
	// minCost is what a piece counts for in a Poll, however short it is.
	minCost = 16 << 10
)

// A transfer is what is left of a Get or a Put.
type transfer struct {
	peer   *peer
	buf    []byte
	key    regionKey
	offset int64
	access btl.Access // Readable for a Get
	token  btl.Token
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.start(transfer{m.peers[rank], buf, parseKey(key), offset, btl.Readable, token})
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.start(transfer{m.peers[rank], buf, parseKey(key), offset, btl.Writable, token})
}

func (m *module) start(t transfer) error {
	if t.peer == nil {
		return operationError(errors.New("xpmem does not reach that rank"))
	}
	if m.advance(&t) {
		return nil
	}
	m.queue = append(m.queue, t)
	if m.armed {
		m.sink.Wake()
	}
	return nil
}

// copyPieces advances the oldest transfers, by about one full piece in all.
func (m *module) copyPieces() {
	finished := 0
	for budget := maxPiece; budget > 0 && finished < len(m.queue); finished++ {
		t := &m.queue[finished]
		budget -= max(len(t.buf), minCost)
		if !m.advance(t) {
			break
		}
	}
	m.queue = slices.Delete(m.queue, 0, finished)
}

// advance copies one piece, and hands the buffer back if that is the end.
func (m *module) advance(t *transfer) (finished bool) {
	piece := t.buf[:min(len(t.buf), maxPiece)]
	if err := m.copyPiece(t, piece); err != nil {
		m.sink.Done(t.token, operationError(fmt.Errorf("rank %d's memory: %w", t.peer.rank, err)))
		return true
	}
	t.buf, t.offset = t.buf[len(piece):], t.offset+int64(len(piece))
	if len(t.buf) > 0 {
		return false
	}
	m.sink.Done(t.token, nil)
	return true
}

// copyPiece starts from the key each time, since between two pieces the region
// may have been taken back, or its attachment dropped from the cache.
func (m *module) copyPiece(t *transfer, piece []byte) error {
	table, err := m.tableOf(t.peer)
	if err != nil {
		return err
	}
	e, err := table.find(t.key)
	if err == nil {
		err = e.allows(t.access, t.offset, len(t.buf))
	}
	if err != nil || len(piece) == 0 {
		return err
	}
	s := t.peer.regionSpan(e)
	region, err := m.cache.attach(s)
	if err != nil {
		return err
	}
	if at := e.address - s.start + uint64(t.offset); t.access == btl.Readable {
		err = region.Read(piece, at)
	} else {
		err = region.Write(piece, at)
	}
	if err == nil {
		err = table.check(t.key)
	}
	if err != nil {
		// Its pages may have been freed as they were being mapped.
		m.cache.drop(s)
	}
	return err
}

// abandon fails a peer's transfers. Only this rank ever touches their buffers.
func (m *module) abandon(p *peer, why error) {
	m.queue = slices.DeleteFunc(m.queue, func(t transfer) bool {
		if t.peer == p {
			m.sink.Done(t.token, why)
		}
		return t.peer == p
	})
}

// operationError is the scope of every error but a death: there is no
// connection that could fail or be made anew.
func operationError(err error) error {
	if err == nil {
		return nil
	}
	return &btl.Error{Scope: btl.ScopeOperation, Err: err}
}
