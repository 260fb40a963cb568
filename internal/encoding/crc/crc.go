// Package crc computes CRC-32C, which checkpoints and the headers of frames carry.
package crc

import "hash/crc32"

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Sum returns the CRC-32C of data.
func Sum(data []byte) uint32 { return Update(0, data) }

// Update returns the CRC-32C of some bytes, whose own is sum, followed by data.
func Update(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }
