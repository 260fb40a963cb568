package format

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/zeebo/xxh3"
)

// SumSize is the length of a stored Sum.
const SumSize = 4

// Sum returns the CRC-32C of data. It guards a record, and a blob's table.
func Sum(data []byte) uint32 { return crc32.Checksum(data, crc32.MakeTable(crc32.Castagnoli)) }

// A Checksum is the kind of sum that a blob's table has for each block.
type Checksum string

const (
	// CRC32C is that of version 1, whose manifests do not name it.
	CRC32C Checksum = ""
	// XXH3 is what new checkpoints have. It keeps up with a copy on any processor with
	// vectors, where CRC-32C takes up to five times as long as the copy.
	XXH3 Checksum = "xxh3"
)

// MaxChecksumSize is the greatest Size of a Checksum.
const MaxChecksumSize = 8

// Size returns the length of one entry of a table.
func (c Checksum) Size() int64 {
	if c == CRC32C {
		return SumSize
	}
	return MaxChecksumSize
}

// Append adds a block's entry to a table.
func (c Checksum) Append(table, block []byte) []byte {
	if c == CRC32C {
		return binary.LittleEndian.AppendUint32(table, Sum(block))
	}
	return binary.LittleEndian.AppendUint64(table, xxh3.Hash(block))
}
