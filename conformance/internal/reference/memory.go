package reference

import (
	"encoding/binary"
	"errors"
	"reflect"

	"github.com/railyard-mpi/railyard/btl"
)

type region struct {
	buf    []byte
	access btl.Access
}

func (m *module) Memory() btl.Memory { return m }

func (m *module) Register(buf []byte, access btl.Access) (key btl.Key, _ error) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	m.n.keys++
	binary.LittleEndian.PutUint64(key[:], m.n.keys)
	m.regions[key] = region{buf, access}
	return key, nil
}

func (m *module) Deregister(key btl.Key) {
	defer m.awaitAccesses()
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	delete(m.regions, key)
}

func (m *module) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	m.transfer(rank, key, btl.Readable, offset, len(buf), token, func(remote []byte) { copy(buf, remote) })
	return nil
}

func (m *module) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	m.transfer(rank, key, btl.Writable, offset, len(buf), token, func(remote []byte) { copy(remote, buf) })
	return nil
}

func (m *module) transfer(rank int, key btl.Key, access btl.Access, offset int64, size int, token btl.Token, move func([]byte)) {
	m.n.mu.Lock()
	defer m.n.mu.Unlock()
	var err error
	if r := m.paths[rank].to.regions[key]; r.access&access == 0 || offset < 0 || offset > int64(len(r.buf)-size) {
		err = &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no such memory")}
	} else {
		move(r.buf[offset:][:size])
	}
	m.notify(func() { m.sink.Done(token, err) })
}

func (m *module) Alloc(size int) ([]byte, error) {
	buf := make([]byte, size+64)
	return buf[-reflect.ValueOf(buf).Pointer()%64:][:size], nil
}

func (m *module) Free([]byte) error { return nil }
