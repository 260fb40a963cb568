package conntest

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/btl"
)

// Regions is a module's remote memory.
type Regions struct {
	// RegisterError and CopyError, if not nil, are what Register, and Get and Put, fail with.
	RegisterError, CopyError error

	module *Module
	byKey  map[btl.Key]region
	keys   uint64 // how many have been given out
}

type region struct {
	buf    []byte
	access btl.Access
}

// Len returns how many regions are registered.
func (r *Regions) Len() int { return len(r.byKey) }

// Register returns a key that no other module takes for its own.
func (r *Regions) Register(buf []byte, access btl.Access) (btl.Key, error) {
	if r.RegisterError != nil {
		return btl.Key{}, r.RegisterError
	}
	r.keys++
	key := btl.Key{byte(r.module.rank.Number), byte(r.module.rail)}
	binary.LittleEndian.PutUint64(key[8:], r.keys)
	r.byKey[key] = region{buf, access}
	return key, nil
}

// Deregister fails the test if the key is not registered.
func (r *Regions) Deregister(key btl.Key) {
	if _, ok := r.byKey[key]; !ok {
		r.module.rank.net.tb.Error("a region was deregistered that is not registered")
	}
	delete(r.byKey, key)
}

// Get has the network hold a Copy.
func (r *Regions) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return r.start(&Copy{module: r.module, target: rank, needs: btl.Readable, buf: buf, key: key, offset: offset, token: token})
}

// Put has the network hold a Copy.
func (r *Regions) Put(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	return r.start(&Copy{module: r.module, target: rank, needs: btl.Writable, buf: buf, key: key, offset: offset, token: token})
}

func (r *Regions) start(c *Copy) error {
	if r.CopyError == nil {
		n := r.module.rank.net
		n.copies = append(n.copies, c)
	}
	return r.CopyError
}

// Alloc has no special memory to give.
func (*Regions) Alloc(int) ([]byte, error) { return nil, errors.ErrUnsupported }

// Free has none to take back.
func (*Regions) Free([]byte) error { return errors.ErrUnsupported }

// A Copy is a get or a put that is under way. No byte moves until it is finished.
type Copy struct {
	module *Module
	target int
	needs  btl.Access
	buf    []byte
	key    btl.Key
	offset int64
	token  btl.Token
}

// Rail returns the place of its rail in Config.Rails.
func (c *Copy) Rail() int { return c.module.rail }

// Len returns how many bytes it is to move.
func (c *Copy) Len() int { return len(c.buf) }

// Finish moves the bytes, or fails if the region does not allow that.
func (c *Copy) Finish() {
	m := c.module
	r := m.rank.net.Ranks[c.target].Modules[m.rail].Regions.byKey[c.key]
	switch {
	case r.access&c.needs == 0 || c.offset < 0 || c.offset > int64(len(r.buf)-len(c.buf)):
		c.End(&btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no region allows the copy")})
		return
	case c.needs == btl.Writable:
		copy(r.buf[c.offset:], c.buf)
	default:
		copy(c.buf, r.buf[c.offset:])
	}
	c.End(nil)
}

// End hands the buffer back with an error, and moves nothing.
func (c *Copy) End(err error) {
	n := c.module.rank.net
	n.copies = slices.DeleteFunc(n.copies, func(other *Copy) bool { return other == c })
	c.module.inPoll(func(s btl.Sink) { s.Done(c.token, err) })
}
