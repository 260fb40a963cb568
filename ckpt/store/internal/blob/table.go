package blob

import (
	"bytes"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Table holds the checksum of each block of a blob.
type Table struct {
	Checksum format.Checksum
	Entries  []byte // as they are stored
}

// Add appends the checksum of one more block.
func (t *Table) Add(block []byte) { t.Entries = t.Checksum.Append(t.Entries, block) }

// Matches reports whether block i has those bytes.
func (t *Table) Matches(i int64, block []byte) bool {
	var room [format.MaxChecksumSize]byte
	return bytes.HasPrefix(t.Entries[i*t.Checksum.Size():], t.Checksum.Append(room[:0], block))
}

// Sum returns what a manifest records of the table.
func (t *Table) Sum() uint32 { return format.Sum(t.Entries) }
