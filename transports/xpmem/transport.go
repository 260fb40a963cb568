// Package xpmem copies long messages between the ranks of one node, once and
// with no system call, by mapping the sender's memory through the XPMEM kernel
// driver. It offers only remote memory: frames travel by another transport.
//
// Package mpi uses it by default, and prefers it to cross-memory attach. Where
// /dev/xpmem is missing or fails a self-test it steps aside, and `railyard info`
// says why.
//
// Each rank exposes its address space, and keeps a table of the regions that it
// has registered. A peer looks a key up in that table, attaches exactly the
// region's pages, and copies. RAILYARD_XPMEM_ATTACHMENTS bounds the attachments
// that a rank keeps for use again.
package xpmem

import "github.com/railyard-mpi/railyard/btl"

const attachmentsSetting = "attachments"

func init() { btl.Register(Transport()) }

// Transport returns the transport, which importing this package also registers.
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "xpmem",
		Summary: "long messages copied once within a node, by the XPMEM driver",
		Settings: []btl.Setting{{
			Key:     attachmentsSetting,
			Usage:   "the most ranges of its peers' memory that a rank keeps mapped",
			Kind:    btl.Count,
			Default: "1024",
			// A copy needs the owner's table and the region. Linux allows a
			// process 65,530 mappings by default.
			Min: 2, Max: 16384,
		}},
		Open: open,
	}
}
