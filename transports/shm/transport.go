// Package shm is the transport between the ranks of one node, which share
// memory. It needs Linux. Package mpi uses it by default.
//
// Each rank owns a segment, a sealed memfd that holds a ring from each of its
// peers and a pool for its own longer payloads. Two ranks exchange segments
// over a Unix socket when one first sends to the other. After that the socket
// only wakes a rank that sleeps, and reveals one that has died.
//
// Long messages are copied once, by both ranks together: through a mapping if
// the memory came from Alloc, and otherwise by cross-memory attach (CMA).
//
// The setting RAILYARD_SHM_CMA=off keeps a rank from using CMA, and its peers
// from using it on that rank.
package shm

import "github.com/railyard-mpi/railyard/btl"

const cmaSetting = "cma"

func init() { btl.Register(Transport()) }

// Transport returns the transport, which importing this package also registers.
func Transport() btl.Transport {
	return btl.Transport{
		Name:    "shm",
		Summary: "shared memory between the ranks of one node",
		Settings: []btl.Setting{{
			Key:     cmaSetting,
			Usage:   "copy long messages once, by cross-memory attach",
			Kind:    btl.Switch,
			Default: "on",
		}},
		Open: open,
	}
}
