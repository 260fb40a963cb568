package contract

import (
	"errors"
	"math"
	"reflect"
	"runtime"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func memoryCases() []Case {
	return []Case{
		{"memory-heap", rule.Register, memory, reachesHeap},
		{"memory-get", rule.Get, memory, gets},
		{"memory-put", rule.Put, memory, puts},
		{"memory-queue", rule.Queue, memory | alsoAsleep, queuesTransfers},
		{"memory-bounds", rule.BadAccess, memory | alsoAsleep, keepsBounds},
		{"memory-access", rule.BadAccess, memory, keepsAccess},
		{"memory-stale-key", rule.Deregister, memory, refusesStaleKey},
		{"memory-overlap", rule.Register, memory, keepsRegionsApart},
		{"memory-revoked", rule.Revocable, memory, revokes},
		{"memory-bad-key", rule.BadKey, memory, distrustsKeys},
		{"memory-other-rail", rule.OthersKey, memory, refusesOthersKey},
		{"memory-alloc", rule.Alloc, memory, allocates},
		{"memory-free", rule.FreeOverlaps, memory, freesBesideOtherCalls},
		{"memory-fence", rule.Transferred, memory | alsoAsleep, fencesTransfers},
		{"memory-late-put", rule.FailedPut, memory | peers, fencesFailedPut},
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
		r.checkGet(rule.Queue, x, g, i*size, size)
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
	r.checkRegion(rule.Deregister, old, "after a Put with its stale key")
	r.mustPut(a, g, 0, 200)
}

// keepsRegionsApart registers the same memory twice, as two sends of one buffer do.
func keepsRegionsApart(r *rig) {
	a, b := r.pair()
	first := r.expose(b, 5000, btl.Readable)
	second := r.exposeIn(b, first.whole, readWrite)
	r.mustGet(a, first, 0, 5000)
	first.deregister()
	r.mustGet(a, second, 0, 5000)
	r.mustPut(a, second, 0, 5000)
}

func refusesOthersKey(r *rig) {
	a, b := r.pair()
	own := r.expose(b, 100, readWrite)
	tried := false
	for _, other := range b.modules {
		if other == b.m || other.Memory() == nil {
			continue
		}
		buf := make([]byte, 100)
		key, err := other.Memory().Register(buf, readWrite)
		if err != nil {
			continue
		}
		tried = true
		// It may reach the region that the key names, and must reach no other.
		_ = r.finish(r.begin(a, "Put", own, key, 0, 100))
		r.checkRegion(rule.OthersKey, own, "after a Put with the key of another rail's region")
		other.Memory().Deregister(key)
	}
	if !tried {
		r.t.Skipf("no other rail gives a key")
	}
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
			r.checkGet(rule.Revocable, x, g, 0, size)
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
			r.checkGet(rule.BadKey, x, g, 0, size)
		}
		r.mustRefuse(a, "Put", g, key, 0, size+1, "a damaged key and a range outside the region")
	}
	r.mustGet(a, g, 0, size)
}

func allocates(r *rig) {
	a, b := r.pair()
	var (
		freed [][]byte
		kept  *region // no later Alloc or Free may touch it
	)
	for _, size := range []int{1000, 1000, 1000, 1<<20 + 1, 1<<20 + 1} {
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
		if kept == nil {
			kept = g
			continue
		}
		g.deregister()
		b.call("Free", func() { err = b.m.Memory().Free(buf) })
		if err != nil {
			r.fatal(rule.Free, "Free: %v", err)
		}
		freed = append(freed, buf)
		r.checkRegion(rule.Free, kept, "after other memory had been allocated and freed")
	}
	b.close()
	defer func() {
		if fault := recover(); fault != nil {
			r.breach(rule.Mapped, "writing to memory from Alloc, after Free and Close: %v", fault)
		}
	}()
	for _, buf := range freed {
		check.Spoil(buf)
	}
}

// freesBesideOtherCalls mostly gives the race detector something to see.
func freesBesideOtherCalls(r *rig) {
	a, b := r.pair()
	var spare [][]byte
	for range 64 {
		buf, err := b.alloc(1000)
		if errors.Is(err, errors.ErrUnsupported) {
			r.t.Skipf("the module has no memory of its own to allocate")
		}
		r.t.Must("Alloc", err)
		spare = append(spare, buf)
	}
	kept, mem := spare[0], b.m.Memory()
	r.t.Together(func() {
		for _, buf := range spare[1:] {
			r.t.Must("Free", mem.Free(buf))
			runtime.Gosched()
		}
	}, func() {
		for range spare {
			g := r.exposeIn(b, kept, readWrite)
			r.mustGet(a, g, 0, 100)
			g.deregister()
		}
	})
}

func fencesTransfers(r *rig) {
	const size = 1 << 20
	for _, stop := range []func(a, b *end){(*end).reset, (*end).remove, func(a, _ *end) { a.close() }} {
		r.apart(func(job *rig) {
			a, b := job.pair()
			source, target := job.expose(b, size, btl.Readable), job.expose(b, size, btl.Writable)
			job.mustGet(a, source, 0, 1)
			b.freeze()
			get := job.begin(a, "Get", source, source.key, 0, size)
			job.begin(a, "Put", target, target.key, 0, size)
			stop(a, b)
			job.only(a).awaitLoans(rule.ResetLoans, a, "after Reset or RemovePeer, while the peer was not polled")
			if job.finish(get) == nil {
				job.checkGet(rule.Transferred, get, source, 0, size)
			}
			b.thaw()
			job.linger()
			if read(job, &a.to(b).added) && !read(job, &a.closed) {
				job.getAgain(a, source)
			}
		})
	}
}

// getAgain reads a region over a path that was reset. The first tries may meet
// what is left of the old path, and fail.
func (r *rig) getAgain(a *end, g *region) {
	for !r.expired() {
		if x := r.begin(a, "Get", g, g.key, 0, 1); r.finish(x) == nil {
			r.checkGet(rule.Get, x, g, 0, 1)
			return
		}
		r.linger()
	}
	r.giveUp(rule.Reopens, "a Get to succeed after Reset")
}

func fencesFailedPut(r *rig) {
	if r.Info.SharesMemory {
		r.t.Skipf("the rail shares memory")
	}
	const size = 1 << 20
	a, b := r.pair()
	g := r.expose(b, size, btl.Writable)
	r.mustPut(a, g, 0, 1)
	b.freeze()
	put := r.begin(a, "Put", g, g.key, 0, size)
	r.linger()
	a.reset(b)
	_ = r.finish(put) // it may have ended either way
	b.thaw()
	g.deregister()
	check.Fill(g.whole, check.Zeros)
	clear(g.want)
	r.linger()
	r.checkRegion(rule.FailedPut, g, "after Deregister, with a failed Put on its way")
}
