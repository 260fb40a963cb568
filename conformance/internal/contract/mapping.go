package contract

import (
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/check"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

func mappingCases() []Case {
	return []Case{
		{"map", rule.Map, memory, mapsRegions},
		{"map-stale", rule.MapStale, memory, refusesStaleMappings},
		{"map-wait", rule.MapWaits, memory | peers, waitsForMappedAccess},
		{"map-closed", rule.MapKeeps, memory | peers, keepsMappedContents},
	}
}

// mapRegion registers size bytes at b and maps them at a. It skips the case if the module cannot.
func (r *rig) mapRegion(a, b *end, size int) (*region, btl.Mapping) {
	if !r.Info.SharesMemory {
		r.t.Skipf("the rail does not share memory")
	}
	whole, err := b.alloc(size + 2*margin)
	if err != nil {
		whole = make([]byte, size+2*margin)
	}
	g := r.exposeIn(b, whole, readWrite)
	r.mustGet(a, g, 0, 1) // so that the path has been used
	mapping, err := a.mapKey(b, g.key)
	if err != nil {
		r.t.Skipf("the module does not map the region: %v", err)
	}
	if got := len(mapping.Bytes()); got != size {
		r.fatal(rule.Map, "the mapping of a region of %d bytes has %d", size, got)
	}
	return g, mapping
}

func (e *end) mapKey(owner *end, key btl.Key) (mapping btl.Mapping, err error) {
	e.call("Map", func() { mapping, err = e.m.Map(owner.rank, key) })
	return mapping, err
}

func (g *region) wanted() []byte { return g.want[margin : len(g.want)-margin] }

func (r *rig) mustBegin(mapping btl.Mapping) {
	if !mapping.Begin() {
		r.fatal(rule.Map, "Begin refused a region that is registered")
	}
}

// mapsRegions uses each mapping only when all have been made, which may have moved the first.
func mapsRegions(r *rig) {
	a, b := r.pair()
	var (
		regions  []*region
		mappings []btl.Mapping
	)
	for _, size := range []int{1, 4097, 9 << 20} {
		g, mapping := r.mapRegion(a, b, size)
		regions, mappings = append(regions, g), append(mappings, mapping)
	}
	for i, g := range regions {
		mapping, want := mappings[i], g.wanted()
		from, to := len(want)/3, min(len(want), len(want)/3+5000)
		got := make([]byte, to-from)
		if !mapping.Read(got, from) || check.Diff(want[from:to], got) != "" {
			r.fatal(rule.MapRead, "a Read of %d bytes at offset %d failed, or the bytes are wrong", len(got), from)
		}
		r.mustBegin(mapping)
		check.Fill(mapping.Bytes()[from:to], 77)
		check.Fill(want[from:to], 77)
		mapping.End()
		r.checkRegion(rule.MapBytes, g, "after stores through a mapping")
		mapping.Unmap()
	}
}

func (r *rig) mustRefuseMapped(mapping btl.Mapping, when string) {
	if mapping.Read(make([]byte, 1), 0) {
		r.fatal(rule.MapReadStale, "Read succeeded %s", when)
	}
	if mapping.Begin() {
		mapping.End()
		r.fatal(rule.MapBeginStale, "Begin succeeded %s", when)
	}
}

func refusesStaleMappings(r *rig) {
	a, b := r.pair()
	old, mapping := r.mapRegion(a, b, 100)
	defer mapping.Unmap()
	old.deregister()
	// The old key must not come back to life with the slot that it had.
	_, next := r.mapRegion(a, b, 200)
	defer next.Unmap()
	r.mustRefuseMapped(mapping, "after Deregister")
	for _, key := range []btl.Key{old.key, {}} {
		if wrong, err := a.mapKey(b, key); err == nil {
			wrong.Unmap()
			r.fatal(rule.MapStale, "Map succeeded with a key that is stale or was never issued")
		}
	}
}

func waitsForMappedAccess(r *rig) {
	for _, name := range []string{"Deregister", "Close"} {
		r.apart(func(job *rig) {
			a, b := job.pair()
			g, mapping := job.mapRegion(a, b, 100)
			defer mapping.Unmap()
			takeBack := g.deregister
			if name == "Close" {
				takeBack = b.close
			}
			job.mustBegin(mapping)
			var ended atomic.Bool
			job.t.Together(func() {
				takeBack()
				if !ended.Load() {
					job.breach(rule.MapWaits, "%s returned in the middle of an access", name)
				}
			}, func() {
				time.Sleep(20 * time.Millisecond) // for a call that does not wait to return
				ended.Store(true)
				mapping.End()
			})
		})
	}
}

func keepsMappedContents(r *rig) {
	a, b := r.pair()
	g, mapping := r.mapRegion(a, b, 3*4096)
	mapped := mapping.Bytes()
	defer func() {
		if fault := recover(); fault != nil {
			r.breach(rule.MapNeverFaults, "touching a mapping after Close or Unmap: %v", fault)
		}
	}()
	b.close()
	r.mustRefuseMapped(mapping, "after the owner's Close")
	r.linger()
	a.close()
	r.mustRefuseMapped(mapping, "after Close at both ends")
	if diff := check.Diff(g.wanted(), mapped); diff != "" {
		r.fatal(rule.MapKeeps, "after Close, the mapped bytes are wrong %s", diff)
	}
	mapping.Unmap()
	check.Spoil(mapped)
}
