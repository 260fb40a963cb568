package fabric

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/btl"
)

var (
	errBadKey     = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no such region, access or range")}
	errCopyFailed = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("the copy failed")}
)

// memory is a module's btl.Memory.
type memory struct {
	*module
	regions []region // under the number in the key
}

type region struct {
	buf    []byte // nil once it has been taken back
	access btl.Access
}

// A transfer is a Get or a Put under way. Its bytes move at its very end.
type transfer struct {
	loan   *loan
	put    bool
	region int
	remote []byte
}

func (m *memory) Register(buf []byte, access btl.Access) (key btl.Key, err error) {
	if !m.enter("Register") {
		return key, ErrContract
	}
	defer m.leave()
	if len(buf) == 0 {
		m.breach("Register of an empty buffer")
	}
	if m.net.loop.Chance(m.rail.CopyFailure / 4) {
		return key, errCopyFailed
	}
	m.regions = append(m.regions, region{buf, access})
	binary.LittleEndian.PutUint32(key[:], uint32(len(m.regions)))
	copy(key[4:], m.rail.Info.Rail)
	return key, nil
}

// find returns the index of the region that is lent under key, or -1.
func (m *memory) find(key btl.Key) int {
	i := int(binary.LittleEndian.Uint32(key[:])) - 1
	if i < 0 || i >= len(m.regions) || m.regions[i].buf == nil || !bytes.HasPrefix(key[4:], []byte(m.rail.Info.Rail)) {
		return -1
	}
	return i
}

func (m *memory) Deregister(key btl.Key) {
	if !m.enter("Deregister") {
		return
	}
	defer m.leave()
	if i := m.find(key); i < 0 {
		m.breach("Deregister of a region that is not registered")
	} else {
		m.regions[i].buf = nil
	}
}

func (m *memory) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.start(rank, &transfer{loan: &loan{token: token, lent: buf}}, key, offset)
}

func (m *memory) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return m.start(rank, &transfer{loan: newLoan(token, buf), put: true}, key, offset)
}

func (m *memory) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }
func (m *memory) Free([]byte) error         { return errors.ErrUnsupported }

func (m *memory) start(rank int, t *transfer, key btl.Key, offset int64) error {
	method, kind, access := "Get", Gets, btl.Readable
	if t.put {
		method, kind, access = "Put", Puts, btl.Writable
	}
	if !m.enter(method) {
		return ErrContract
	}
	defer m.leave()
	l := m.pathTo(rank)
	if l == nil {
		return ErrContract
	}
	m.net.loop.Tracef("%v: %s of %d bytes, rank %d", m.module, method, len(t.loan.lent), rank)
	if err := l.refusal(); err != nil {
		l.reset()
		return err
	}
	owner, size := &l.to.memory, int64(len(t.loan.lent))
	t.region = owner.find(key)
	if t.region < 0 {
		return l.refuseKey(t)
	}
	r := owner.regions[t.region]
	if r.access&access == 0 || offset < 0 || offset+size > int64(len(r.buf)) {
		return errBadKey
	}
	t.remote = r.buf[offset : offset+size]

	n := m.net
	n.counts[kind]++
	if offset > 0 {
		n.counts[PartialCopies]++
	}
	if m.rail.CopiesAtOnce {
		m.tell(l.move(t))
		return nil
	}
	takes := n.loop.Between(m.rail.Info.Latency, 8*m.rail.Info.Latency) + time.Duration(size*int64(time.Second)/m.rail.Info.Bandwidth)
	if n.loop.Chance(m.rail.Stall) {
		takes += n.stall()
	}
	if !m.rail.Info.SharesMemory {
		takes += max(l.now(), l.silentUntil, l.back.silentUntil) - l.now()
	}
	l.copies = append(l.copies, t)
	if l.flaw(int(size)) == EndlessCopies {
		n.counts[EndlessCopies]++
		return nil
	}
	n.loop.After(takes, func() { l.finishCopy(t) })
	return nil
}

// refuseKey returns what Get or Put says to a key that the rail does not know.
func (l *link) refuseKey(t *transfer) error {
	l.from.net.counts[RefusedKeys]++
	if !l.from.rail.RefusesLate {
		return errBadKey
	}
	l.from.notify(notice{kind: done, rank: l.to.rank, loan: t.loan, error: errBadKey})
	return nil
}

func (l *link) finishCopy(t *transfer) {
	i := slices.Index(l.copies, t)
	if i < 0 {
		return // the path was reset
	}
	l.copies = slices.Delete(l.copies, i, i+1)
	l.from.notify(l.move(t))
}

// move moves the bytes of a transfer, or fails to, and returns its outcome.
func (l *link) move(t *transfer) notice {
	n := l.from.net
	dst, src := t.loan.lent, t.remote
	if t.put {
		dst, src = src, dst
	}
	var err error
	switch {
	case l.to.gone:
		err = errCopyFailed
	case l.to.memory.regions[t.region].buf == nil:
		// A device can refuse a key that was taken back. Shared memory cannot, but can tell afterwards.
		err = errBadKey
		if info := l.from.rail.Info; info.SharesMemory && (t.put || !info.Revocable) {
			l.to.breach("a region was taken back while rank %d was copying", l.from.rank)
		}
	case n.loop.Chance(l.from.rail.CopyFailure):
		n.counts[FailedCopies]++
		err = errCopyFailed
		copy(dst, src[:len(src)/2])
		l.landLate(t)
	default:
		copy(dst, src)
	}
	return notice{kind: done, rank: l.to.rank, loan: t.loan, error: err}
}

func (l *link) abortCopies() {
	for _, t := range l.copies {
		l.landLate(t)
		l.from.notify(notice{kind: done, rank: l.to.rank, loan: t.loan, error: errReset})
	}
	l.copies = nil
}

// landLate may have a Put that was reported as failed land after all, long
// afterwards, as a device can until the region is taken back.
func (l *link) landLate(t *transfer) {
	loop := l.from.net.loop
	if !t.put || l.from.rail.Info.SharesMemory || !coin(loop.Rand) {
		return
	}
	loop.After(loop.Between(10*time.Microsecond, time.Second), func() {
		if !l.to.gone && l.to.memory.regions[t.region].buf != nil {
			loop.Tracef("%v: a failed Put of %d bytes lands at rank %d", l.from, len(t.remote), l.to.rank)
			copy(t.remote, t.loan.was)
		}
	})
}
