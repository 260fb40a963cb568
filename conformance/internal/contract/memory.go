package contract

import (
	"errors"
	"math"
	"reflect"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

func memoryCases() []Case {
	const refuses = "A stale key, the wrong access or a range outside the region is an error of ScopeOperation, here or in Done, and harms no memory."
	return []Case{
		{"memory-heap", "Register lends buf, which is not empty, to the job until Deregister", memory, reachesHeap},
		{"memory-get", "Get starts copying len(buf) bytes, from offset in a peer's region, into buf.", memory, gets},
		{"memory-put", "When Done reports success, the bytes are in the peer's memory.", memory, puts},
		{"memory-queue", "The module queues what it cannot start at once.", memory, queuesTransfers},
		{"memory-bounds", refuses, memory, keepsBounds},
		{"memory-access", refuses, memory, keepsAccess},
		{"memory-stale-key", "A Get or a Put that starts later fails.", memory, refusesStaleKey},
		{"memory-revoked", "a region may be deregistered while a peer is in the middle of a Get: that then fails, or has only bytes from before", memory, revokes},
		{"memory-bad-key", "It travels between ranks, so a module checks a key before it trusts it.", memory, distrustsKeys},
		{"memory-alloc", "Alloc returns size zeroed bytes, aligned to 64, that peers can reach faster than other memory.", memory, allocates},
		{"memory-fence", "also when its path fails or the module closes, and is never touched afterwards", memory, fencesTransfers},
	}
}

func reachesHeap(r *rig) {
	if err := r.refusesHeap(); err != nil {
		r.t.Skipf("the module refuses the Go heap, so the other cases use memory from Alloc: %v", err)
	}
	a, b := r.pair()
	g := r.expose(b, 100, readWrite)
	runtime.GC()
	r.mustPut(a, g, 0, 50)
	r.mustGet(a, g, 0, 100)
}

var transferSizes = []int{1, 63, 4096, 4097, 1<<20 + 1}

// everyRange tries whole regions, and parts at the start, inside and at the end.
func (r *rig) everyRange(access btl.Access, move func(*end, *region, int, int)) {
	a, b := r.pair()
	for _, size := range transferSizes {
		g := r.expose(b, size, access)
		move(a, g, 0, size)
		move(a, g, 0, (size+1)/2)
		move(a, g, size/3, (size+2)/3)
		move(a, g, size-1, 1)
		g.deregister()
		a, b = b, a
	}
}

func gets(r *rig) { r.everyRange(btl.Readable, r.mustGet) }
func puts(r *rig) { r.everyRange(btl.Writable, r.mustPut) }

func queuesTransfers(r *rig) {
	const count, size = 1500, 100
	a, b := r.pair()
	g := r.expose(b, count*size, btl.Readable)
	var started []*transfer
	for i := range count {
		started = append(started, r.begin(a, "Get", g, g.key, int64(i*size), size))
	}
	for i, x := range started {
		r.checkGet(x, g, i*size, size)
	}
}

func keepsBounds(r *rig) {
	const size = 4096
	a, b := r.pair()
	g := r.expose(b, size, readWrite)
	for _, bad := range []struct {
		offset int64
		size   int
	}{{0, size + 1}, {1, size}, {size, 1}, {size - 1, 2}, {-1, 1}, {-1, 2}, {1 << 32, 1}, {math.MaxInt64, 2}, {math.MinInt64, 1}} {
		r.mustRefuse(a, "Get", g, g.key, bad.offset, bad.size, "a range outside the region")
		r.mustRefuse(a, "Put", g, g.key, bad.offset, bad.size, "a range outside the region")
	}
	r.mustGet(a, g, 0, size)
}

func keepsAccess(r *rig) {
	a, b := r.pair()
	readOnly, writeOnly := r.expose(b, 100, btl.Readable), r.expose(b, 200, btl.Writable)
	r.mustRefuse(a, "Put", readOnly, readOnly.key, 0, 100, "a region that is only readable")
	r.mustRefuse(a, "Get", writeOnly, writeOnly.key, 0, 100, "a region that is only writable")
	r.mustGet(a, readOnly, 0, 100)
	r.mustPut(a, writeOnly, 0, 100)
}

func refusesStaleKey(r *rig) {
	a, b := r.pair()
	old := r.expose(b, 100, readWrite)
	r.mustGet(a, old, 0, 100)
	old.deregister()
	r.mustRefuse(a, "Get", old, old.key, 0, 100, "a stale key")
	// The old key must not come back to life with the slot that it had.
	g := r.expose(b, 200, readWrite)
	r.mustRefuse(a, "Put", g, old.key, 0, 100, "a stale key")
	r.checkRegion(old, "after a Put with its stale key")
	r.mustPut(a, g, 0, 200)
}

func revokes(r *rig) {
	if !r.Info.Revocable {
		r.t.Skipf("the rail does not promise that its regions are revocable")
	}
	a, b := r.pair()
	for _, size := range transferSizes {
		g := r.expose(b, size, btl.Readable)
		r.mustGet(a, g, 0, 1) // so that the next has no path to open
		x := r.begin(a, "Get", g, g.key, 0, size)
		g.deregister()
		check.Fill(g.whole, 0)
		if r.finish(x) == nil {
			x.name += ", whose region was deregistered and changed meanwhile"
			r.checkGet(x, g, 0, size)
		}
	}
}

func distrustsKeys(r *rig) {
	const size = 100
	a, b := r.pair()
	g := r.expose(b, size, readWrite)
	var ones btl.Key
	for i := range ones {
		ones[i] = 0xFF
	}
	for _, key := range []btl.Key{{}, ones} {
		if key != g.key {
			r.mustRefuse(a, "Get", g, key, 0, size, "a key that was never issued")
		}
	}
	// A changed byte may be one that the transport does not use. But it must
	// never lead to other memory, or stretch the region.
	for i := range g.key {
		key := g.key
		key[i] ^= 0x10
		if x := r.begin(a, "Get", g, key, 0, size); r.finish(x) == nil {
			r.checkGet(x, g, 0, size)
		}
		r.mustRefuse(a, "Put", g, key, 0, size+1, "a damaged key and a range outside the region")
	}
	r.mustGet(a, g, 0, size)
}

func allocates(r *rig) {
	a, b := r.pair()
	var freed [][]byte
	for _, size := range []int{1000, 1000, 1<<20 + 1, 1<<20 + 1} {
		buf, err := b.alloc(size)
		if errors.Is(err, errors.ErrUnsupported) {
			r.t.Skipf("the module has no memory of its own to allocate")
		}
		r.t.Must("Alloc", err)
		if diff := check.Diff(make([]byte, size), buf); diff != "" {
			r.t.Fatalf("Alloc(%d) gave %d bytes, not that many zeros, %s", size, len(buf), diff)
		}
		check.Equal(r.t, "the address from Alloc, modulo 64", 0, reflect.ValueOf(buf).Pointer()%64)
		g := r.exposeIn(b, buf, readWrite)
		r.mustGet(a, g, 0, size-2*margin)
		r.mustPut(a, g, 1, size/2)
		g.deregister()
		b.call("Free", func() { err = b.m.Memory().Free(buf) })
		r.t.Must("Free", err)
		freed = append(freed, buf)
	}
	b.close()
	for _, buf := range freed {
		check.Spoil(buf) // memory that is no longer mapped faults, which fails the case
	}
}

func fencesTransfers(r *rig) {
	const size = 1 << 20
	a, b := r.pair()
	source, target := r.expose(b, size, btl.Readable), r.expose(b, size, btl.Writable)
	r.mustGet(a, source, 0, 1)
	for _, stop := range []func(){func() { a.reset(b) }, a.close} {
		b.freeze()
		get := r.begin(a, "Get", source, source.key, 0, size)
		r.begin(a, "Put", target, target.key, 0, size)
		stop()
		r.only(a).awaitLoans(a, "after Reset, while the peer was not polled")
		if r.finish(get) == nil {
			r.checkGet(get, source, 0, size)
		}
		b.thaw()
		r.linger()
	}
}
