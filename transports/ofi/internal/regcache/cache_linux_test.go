package regcache

import (
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"weak"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// A provider counts the bytes that are registered, and refuses more than its limit, unless that is 0.
type provider struct{ bytes, limit int }

type registration struct {
	*provider
	size int
}

func (r registration) Close() error {
	r.bytes -= r.size
	return nil
}

type rig struct {
	*Cache[registration]
	provider
	t *testing.T
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	r.Cache = New(func(buf []byte, _ fabric.Access) (registration, error) {
		if r.limit > 0 && r.bytes+len(buf) > r.limit {
			return registration{}, errors.New("no memory")
		}
		r.bytes += len(buf)
		return registration{&r.provider, len(buf)}, nil
	})
	return r
}

// get checks whether a registration is found.
func (r *rig) get(buf []byte, access fabric.Access, wantFound bool) Hold[registration] {
	r.t.Helper()
	before := r.Stats().Found
	h, err := r.Get(buf, access)
	if found := r.Stats().Found > before; err != nil || found != wantFound {
		r.t.Fatalf("found is %v, with the error %v", found, err)
	}
	return h
}

func (r *rig) use(buf []byte, wantFound bool) {
	r.t.Helper()
	r.Release(r.get(buf, fabric.PeersRead, wantFound))
}

var global [4096]byte

func TestARegistrationServesWhatItCovers(t *testing.T) {
	for _, buf := range [][]byte{make([]byte, 4096), global[:]} {
		r := newRig(t)
		r.use(buf[100:3000], false)
		r.use(buf[100:3000], true)
		if h := r.get(buf[200:300], fabric.PeersRead, true); h.Offset(buf[200:300]) != 100 {
			t.Errorf("the offset is %d", h.Offset(buf[200:300]))
		}
		r.use(buf[99:200], false)
		r.use(buf[2000:3001], false)
		r.get(buf[100:3000], fabric.ReadInto, false)
	}
}

func TestMemoryThatCanBeUnmappedIsServedOnlyWhileItsFirstUserHoldsIt(t *testing.T) {
	buf, err := unix.Mmap(-1, 0, 8192, unix.PROT_READ, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	r := newRig(t)
	whole, half := r.get(buf, fabric.PeersRead, false), r.get(buf[:4096], fabric.PeersRead, true)
	r.Release(whole)
	r.use(buf[4096:], false)
	r.Release(half)
	if err := unix.Munmap(buf); err != nil || r.bytes != 0 {
		t.Errorf("%d bytes are still registered, %v", r.bytes, err)
	}
}

func TestAnIdleRegistrationAges(t *testing.T) {
	r := newRig(t)
	r.use(global[:], false)
	for range maxAge - 1 {
		r.Age()
	}
	if r.bytes == 0 || r.Age() || r.bytes != 0 {
		t.Errorf("it went too soon, or %d bytes are left", r.bytes)
	}
}

func TestOnlyAHoldKeepsAGridAliveAndItsRegistrationGoesWithIt(t *testing.T) {
	r, grid := newRig(t), make([]byte, 1<<20)
	alive := weak.Make(&grid[0])
	r.use(grid[4096:8192], false)
	h := r.get(grid[4096:8192], fabric.PeersRead, true)
	runtime.GC()
	if alive.Value() == nil {
		t.Fatal("it was collected while it was held")
	}
	r.Release(h)
	runtime.GC()
	if alive.Value() != nil {
		t.Fatal("the cache keeps it from the collector")
	}
	for r.collections.Load() == 0 {
		runtime.Gosched()
	}
	if r.Age() || r.bytes != 0 {
		t.Errorf("%d bytes are registered", r.bytes)
	}
}

func TestANewObjectInTheSamePlaceIsRegisteredAnew(t *testing.T) {
	r, seen, repeats := newRig(t), make(map[uintptr]bool), 0
	for range 50 {
		buf := make([]byte, 1<<20)
		if seen[address(buf)] {
			repeats++
		}
		seen[address(buf)] = true
		r.use(buf, false)
		debug.FreeOSMemory()
	}
	if repeats == 0 {
		t.Error("no address was used twice")
	}
}

func TestIdleRegistrationsAreBounded(t *testing.T) {
	r, buf := newRig(t), make([]byte, maxIdle+100)
	for i := range buf {
		r.use(buf[i:][:1], false)
	}
	if r.bytes != maxIdle {
		t.Errorf("%d are kept", r.bytes)
	}
	r.use(buf[len(buf)-1:], true)
}

func TestIdleRegistrationsMakeWayAndHeldOnesDoNot(t *testing.T) {
	r := newRig(t)
	r.limit = 2500
	held := make([]byte, 1000)
	r.get(held, fabric.PeersRead, false)
	r.use(make([]byte, 1000), false)
	r.use(make([]byte, 1000), false)
	if _, err := r.Get(make([]byte, 2000), fabric.PeersRead); err == nil {
		t.Error("the limit was passed")
	}
	r.use(held, true)
}
