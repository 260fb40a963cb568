//go:build !amd64 || race

package crc

import "hash/crc32"

// Update returns the CRC32C of some bytes, whose own is sum, followed by data.
func Update(sum uint32, data []byte) uint32 { return crc32.Update(sum, castagnoli, data) }
