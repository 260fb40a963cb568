package main

import (
	"bytes"
	"fmt"
	"strings"
)

// An initramfs is the guest's root file system, as a cpio archive in the "newc"
// format. Everything in it is root's, and any user may read and run it.
type initramfs struct {
	bytes.Buffer
	entries int
}

const (
	modeDirectory = 0o040755
	modeFile      = 0o100755
)

func (a *initramfs) add(name string, mode int, content []byte) {
	name = strings.TrimPrefix(name, "/") + "\x00"
	a.entries++
	a.WriteString("070701")
	// The inode, mode, user, group, links, time, size, four device numbers, the
	// length of the name, and an unused checksum.
	for _, field := range []int{a.entries, mode, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name), 0} {
		fmt.Fprintf(a, "%08x", field)
	}
	a.writeAligned([]byte(name))
	a.writeAligned(content)
}

func (a *initramfs) writeAligned(b []byte) {
	a.Write(b)
	a.Write(make([]byte, -a.Len()&3))
}

// finish returns the whole archive.
func (a *initramfs) finish() []byte {
	a.add("TRAILER!!!", 0, nil)
	return a.Bytes()
}
