package descriptor

import "golang.org/x/sys/unix"

// Deafen has a socket of the network drop all that arrives, as if its link had gone silent.
func (d Descriptor) Deafen() error {
	keepNothing := unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K}
	return unix.SetsockoptSockFprog(d.Number, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &keepNothing})
}

// Unused reports whether d is a TCP connection on which its owner has yet to send anything.
func (d Descriptor) Unused() bool {
	info, err := unix.GetsockoptTCPInfo(d.Number, unix.IPPROTO_TCP, unix.TCP_INFO)
	return err == nil && info.Data_segs_out == 0
}
