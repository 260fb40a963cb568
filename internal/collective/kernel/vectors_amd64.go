//go:build !race

package kernel

import "golang.org/x/sys/cpu"

// Every processor that has AVX2 also has the conversions of F16C.
var hasVectors = cpu.X86.HasAVX2
