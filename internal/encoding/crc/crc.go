// Package crc computes CRC32C, the checksum of frames.
//
// It gives the same sums as hash/crc32, on which it falls back. It exists
// because the checksum is on the critical path of every message on tcp, and a
// long payload is summed faster by the processor's CRC unit and its carry-less
// multiplier working at the same time. The assembly reads only the slice that it
// is given.
package crc

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum returns the CRC32C of data.
func Sum(data []byte) uint32 { return Update(0, data) }
