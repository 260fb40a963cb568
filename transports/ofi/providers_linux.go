package ofi

import (
	"slices"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// traits are what libfabric does not say of a provider, and its source does. The zero value
// trusts the provider with messages, from staging buffers, and with nothing else.
type traits struct {
	name string
	// nic says that hardware carries and checks the bytes.
	nic bool
	// aborts says that it may end the process, so it is used only if the user names it.
	aborts bool

	// blocksUntil is the version before which a send that one peer never takes holds up the
	// completions of all that follow it. Every message is then short enough to inject.
	blocksUntil fabric.Version
	// wakes is the version from which its descriptor wakes a sleeper, or 0 for none.
	wakes fabric.Version
	// reads is the version from which it may read into the program's memory, or 0 for none. That
	// needs three things: closing an endpoint stops its reads at once and for good, a read with
	// a closed key does the owner no harm, and a second endpoint is cheap.
	reads fabric.Version
	// writes says that it may write too, since closing a registration stops a write that is under way.
	writes bool
	// ordered says that it takes bytes from memory in the order of the reads, and of each one's parts.
	ordered bool
	// emulates says that it may do RMA in software, with none of those promises, and says so if asked.
	emulates bool
	// needsEvents says that it ends the process on an error that it has no event queue for.
	needsEvents bool
}

// providers lists those that are known. The first that drives a NIC and cannot abort is the default.
var providers = []traits{
	// Closing an endpoint gives up on its reads after 3 s, and leaves their buffers mapped.
	{name: "cxi", nic: true, wakes: fabric.V(2, 1)},
	// Before 2.5, closing an endpoint waits without limit for a peer that has stopped. An emulated
	// write checks its key on the first packet only.
	{name: "efa", nic: true, reads: fabric.V(2, 5), writes: true, emulates: true, needsEvents: true},
	{name: "gni", nic: true},
	// A read with a closed key crashes the owner, and each endpoint takes one of the NIC's few contexts.
	{name: "opx", nic: true},
	{name: "verbs", nic: true, wakes: fabric.Oldest, reads: fabric.Oldest, writes: true},
	// These abort when a peer does not answer, and make progress only in their own wait.
	{name: "psm", nic: true, aborts: true},
	{name: "psm2", nic: true, aborts: true},
	{name: "psm3", aborts: true},
	// Before 1.18 it frees a read twice if it closes a connection with half of the answer taken.
	{name: "tcp", wakes: fabric.Oldest, reads: fabric.V(1, 18), ordered: true},
	{name: "net", wakes: fabric.Oldest},
	// The owner answers a read by writing to the reader's address, whenever it gets round to it.
	{name: "shm", blocksUntil: fabric.V(2, 5)},
}

// placeOf returns a provider's place in the table, which is past the end for one that is not known.
func placeOf(o *fabric.Offer) int {
	if i := slices.IndexFunc(providers, func(t traits) bool { return t.name == o.Core() }); i >= 0 {
		return i
	}
	return len(providers)
}

func traitsOf(o *fabric.Offer) traits {
	if i := placeOf(o); i < len(providers) {
		return providers[i]
	}
	return traits{}
}

// isLocal reports whether a provider stays within one machine.
func isLocal(provider string) bool { return provider == "shm" }
