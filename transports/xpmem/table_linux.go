package xpmem

import (
	"encoding/binary"
	"errors"
	"sync/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

const (
	maxRegions = 2048
	wordSize   = 8
	tableSize  = wordSize * (1 + maxRegions*entryWords)
)

var (
	errStaleKey = errors.New("the key names no region that the peer has registered")
	errAccess   = errors.New("the region was not registered for that access")
	errRange    = errors.New("the range is outside the region")
)

// A table shows peers the regions that a rank has registered. Only that rank
// writes it. It, and never a key, says where a region is.
type table struct {
	seal    atomic.Uint64
	entries [maxRegions][entryWords]atomic.Uint64
}

// The words of an entry. The others are valid while the id stays the same.
const (
	wordID = iota // 0 while the entry is free
	wordAddress
	wordSizeAndAccess
	wordSegment // the region's own, if it is writable
	entryWords
)

// An entry describes a region.
type entry struct {
	address, size uint64
	access        btl.Access
	segment       driver.Segment
}

// A regionKey is what a btl.Key holds: an entry's index, and the id that it had.
type regionKey struct{ index, id uint64 }

// parseKey returns the zero key, which names nothing, for one never issued.
func parseKey(key btl.Key) regionKey {
	k := regionKey{binary.LittleEndian.Uint64(key[:]), binary.LittleEndian.Uint64(key[8:])}
	if k.index >= maxRegions || k.encode() != key {
		return regionKey{}
	}
	return k
}

func (k regionKey) encode() (key btl.Key) {
	binary.LittleEndian.PutUint64(key[:], k.index)
	binary.LittleEndian.PutUint64(key[8:], k.id)
	return key
}

func (t *table) show(k regionKey, e entry) {
	words := &t.entries[k.index]
	words[wordAddress].Store(e.address)
	words[wordSizeAndAccess].Store(e.size<<8 | uint64(e.access))
	words[wordSegment].Store(uint64(e.segment))
	words[wordID].Store(k.id)
}

func (t *table) hide(k regionKey) { t.entries[k.index][wordID].Store(0) }

// A tableView is a peer's table, attached.
type tableView struct {
	driver.Attachment
	start uint64 // of the table in the attachment
}

func (v tableView) seal() (uint64, error) { return v.Load(v.start) }

func (v tableView) word(k regionKey, word uint64) (uint64, error) {
	return v.Load(v.start + wordSize*(1+k.index*entryWords+word))
}

// check returns an error unless the key's region is registered now.
func (v tableView) check(k regionKey) error {
	id, err := v.word(k, wordID)
	if err == nil && (id != k.id || id == 0) {
		return errStaleKey
	}
	return err
}

// find returns the entry that a key names.
func (v tableView) find(k regionKey) (entry, error) {
	err := v.check(k)
	var words [entryWords]uint64
	for i := uint64(wordAddress); i < entryWords && err == nil; i++ {
		words[i], err = v.word(k, i)
	}
	if err == nil {
		err = v.check(k) // the entry may have changed as it was read
	}
	sizeAndAccess := words[wordSizeAndAccess]
	return entry{words[wordAddress], sizeAndAccess >> 8, btl.Access(sizeAndAccess), driver.Segment(words[wordSegment])}, err
}

// allows returns why an access to size bytes at offset is not allowed, or nil.
func (e entry) allows(access btl.Access, offset int64, size int) error {
	switch {
	case e.access&access == 0:
		return errAccess
	case offset < 0 || int64(size) > int64(e.size)-offset:
		return errRange
	}
	return nil
}
