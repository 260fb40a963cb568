package mpi

import "github.com/railyard-mpi/railyard/internal/collective/kernel"

// A Float16 is the bits of a half-precision float of IEEE 754.
//
// This package's operations take it for that, although Go's own operators take it for an integer.
// A collective keeps its sums and products in float32, and rounds the result once. The same holds for
// a [BFloat16], and for any other integer type of two bytes whose method Float32 shows one of the
// two formats, such as that of github.com/x448/float16. If such a type has no such method and is
// named like a float, as bf16 or half is, a collective or a window refuses to do arithmetic on it.
type Float16 uint16

// NewFloat16 returns the nearest Float16.
func NewFloat16(f float32) Float16 { return Float16(kernel.Float16.Narrow(f)) }

// Float32 returns the value, exactly.
func (h Float16) Float32() float32 { return kernel.Float16.Widen(uint16(h)) }

// A BFloat16 is the upper 16 bits of a float32. See [Float16].
type BFloat16 uint16

// NewBFloat16 returns the nearest BFloat16.
func NewBFloat16(f float32) BFloat16 { return BFloat16(kernel.BFloat16.Narrow(f)) }

// Float32 returns the value, exactly.
func (h BFloat16) Float32() float32 { return kernel.BFloat16.Widen(uint16(h)) }
