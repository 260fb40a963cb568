package memory

import "golang.org/x/sys/unix"

// PreferHugePages asks that a mapping get huge pages, which makes its first use several times faster.
func PreferHugePages(mapping []byte) {
	_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // it is only advice
}
