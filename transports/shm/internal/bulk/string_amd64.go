//go:build !race

package bulk

import "golang.org/x/sys/cpu"

func copyLong(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n < minString || !cpu.X86.HasERMS {
		return copy(dst, src)
	}
	moveString(&dst[0], &src[0], n)
	return n
}

//go:noescape
func moveString(dst, src *byte, n int)
