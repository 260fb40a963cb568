package contract

import (
	"bytes"
	"fmt"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

const readWrite = btl.Readable | btl.Writable

// margin is the memory on each side of a region that nothing may touch.
const margin = 67

// A region is registered memory, with a record of what it should hold.
type region struct {
	owner *end
	key   btl.Key
	whole []byte // with the margins
	want  []byte // the same
}

// expose registers size bytes, unaligned: of the Go heap, or from Alloc if the
// module refuses that. memory-heap tells which.
func (r *rig) expose(owner *end, size int, access btl.Access) *region {
	if r.refusesHeap() == nil {
		return r.exposeIn(owner, make([]byte, size+2*margin), access)
	}
	whole, err := owner.alloc(size + 2*margin)
	r.t.Must("the module refuses the Go heap, and Alloc fails too", err)
	return r.exposeIn(owner, whole, access)
}

// refusesHeap returns the error of ScopeOperation with which, in a job of its
// own, the rail refuses to reach ordinary memory, or nil.
func (r *rig) refusesHeap() error {
	r.heapProbe.Do(func() {
		r.apart(func(job *rig) {
			a, b := job.pair()
			g, err := job.register(b, make([]byte, 1+2*margin), btl.Readable)
			if err == nil {
				err = job.finish(job.begin(a, "Get", g, g.key, 0, 1))
			}
			if err != nil && btl.ScopeOf(err) != btl.ScopeOperation {
				r.fatal(rule.Unservable, "reaching the Go heap failed with a scope other than ScopeOperation: %v", err)
			}
			r.heapRefused = err
		})
	})
	return r.heapRefused
}

func (e *end) alloc(size int) (buf []byte, err error) {
	e.call("Alloc", func() { buf, err = e.m.Memory().Alloc(size) })
	return buf, err
}

func (r *rig) exposeIn(owner *end, whole []byte, access btl.Access) *region {
	g, err := r.register(owner, whole, access)
	r.t.Must("Register", err)
	return g
}

func (r *rig) register(owner *end, whole []byte, access btl.Access) (*region, error) {
	check.Fill(whole, len(whole)+owner.rank)
	g := &region{owner: owner, whole: whole, want: bytes.Clone(whole)}
	var err error
	owner.call("Register", func() { g.key, err = owner.m.Memory().Register(whole[margin:len(whole)-margin], access) })
	return g, err
}

func (g *region) deregister() {
	g.owner.call("Deregister", func() { g.owner.m.Memory().Deregister(g.key) })
}

func (r *rig) checkRegion(by string, g *region, when string) {
	if diff := check.Diff(g.want, g.whole); diff != "" {
		r.fatal(by, "%s, the region and its margins of %d bytes are wrong %s", when, margin, diff)
	}
}

// A transfer is a Get or a Put. Its results are under r.mu.
type transfer struct {
	name  string
	ended bool
	err   error
	// got is the local buffer and its margins when a Get ended, or the part of
	// the region that a Put aimed at when it did.
	got []byte
}

// begin starts a transfer. Its buffer is poisoned as soon as it is handed back.
func (r *rig) begin(e *end, method string, g *region, key btl.Key, offset int64, size int) *transfer {
	x := &transfer{name: fmt.Sprintf("a %s of %d bytes at offset %d of %d", method, size, offset, len(g.whole)-2*margin)}
	whole := check.Poisoned(size + 2*margin)
	buf := whole[margin : margin+size]
	move, seed := e.m.Memory().Get, writable
	if method == "Put" {
		move, seed = e.m.Memory().Put, size
		check.Fill(buf, seed)
	}
	r.mu.Lock()
	token := e.lend(nil, buf, seed)
	done := func(err error) {
		x.ended, x.err, x.got = true, err, bytes.Clone(whole)
		if method == "Put" && err == nil && offset >= 0 && offset <= int64(len(g.whole)-margin-size) {
			x.got = bytes.Clone(g.whole[margin+offset:][:size])
		}
	}
	e.loans[token].done = done
	r.mu.Unlock()

	var err error
	e.call(method, func() { err = move(g.owner.rank, buf, key, offset, token) })
	if err != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		done(err)
		e.notLent(token, rule.Lent)
	}
	return x
}

func (r *rig) finish(x *transfer) error {
	r.until(rule.Lent, "Sink.Done for "+x.name, func() bool { return x.ended })
	return x.err
}

func (r *rig) mustGet(e *end, g *region, offset, size int) {
	r.checkGet(rule.Get, r.begin(e, "Get", g, g.key, int64(offset), size), g, offset, size)
}

func (r *rig) checkGet(by string, x *transfer, g *region, offset, size int) {
	r.t.Must(x.name, r.finish(x))
	want := check.Poisoned(size + 2*margin)
	copy(want[margin:], g.want[margin+offset:][:size])
	if diff := check.Diff(want, x.got); diff != "" {
		r.fatal(by, "after %s, the buffer and its margins of %d bytes are wrong %s", x.name, margin, diff)
	}
}

func (r *rig) mustPut(e *end, g *region, offset, size int) {
	r.checkPut(r.begin(e, "Put", g, g.key, int64(offset), size), g, offset, size)
}

func (r *rig) checkPut(x *transfer, g *region, offset, size int) {
	r.t.Must(x.name, r.finish(x))
	if diff := check.PatternDiff(size, x.got); diff != "" {
		r.fatal(rule.Put, "when Done reported %s, the peer's memory was wrong %s", x.name, diff)
	}
	check.Fill(g.want[margin+offset:][:size], size)
	r.checkRegion(rule.Put, g, "after "+x.name)
}

// mustRefuse checks that a transfer fails, alone, and harms nothing.
func (r *rig) mustRefuse(e *end, method string, g *region, key btl.Key, offset int64, size int, why string) {
	x := r.begin(e, method, g, key, offset, size)
	switch err := r.finish(x); {
	case err == nil:
		r.fatal(rule.BadAccess, "%s succeeded, despite %s", x.name, why)
	case btl.ScopeOf(err) != btl.ScopeOperation:
		r.fatal(rule.BadAccess, "%s with %s failed with a scope other than ScopeOperation: %v", x.name, why, err)
	}
	if diff := check.PoisonDiff(x.got); method == "Get" && diff != "" {
		r.fatal(rule.BadAccess, "%s with %s failed, but changed the buffer %s", x.name, why, diff)
	}
	r.checkRegion(rule.BadAccess, g, "after "+x.name+" with "+why)
}
