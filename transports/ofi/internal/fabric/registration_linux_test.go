package fabric

import (
	"slices"
	"testing"

	"github.com/ebitengine/purego"
)

// A fakeDomain plays a provider that registers memory under any mr_mode. Those
// that run without hardware bind no regions to endpoints.
type fakeDomain struct {
	*Endpoint
	mr         *fidMR
	calls      []string
	requested  []uint64
	collisions int
}

const providersKey = 0xABCD

func newFakeDomain() *fakeDomain {
	d := new(fakeDomain)
	note := func(name string) int { d.calls = append(d.calls, name); return 0 }
	ops := &fiOps{
		close:   purego.NewCallback(func(uintptr) int { return note("close") }),
		bind:    purego.NewCallback(func(_, _, _ uintptr) int { return note("bind") }),
		control: purego.NewCallback(func(_, _, _ uintptr) int { return note("enable") }),
	}
	d.mr = &fidMR{fid: fid{ops: ops}}
	reg := purego.NewCallback(func(_, _, _, _, _ uintptr, key uint64, _ uintptr, mr **fidMR) int {
		d.requested = append(d.requested, key)
		if d.collisions > 0 {
			d.collisions--
			return -int(NoKey)
		}
		d.mr.key, *mr = key, d.mr
		if d.mode&ProviderKeys != 0 {
			d.mr.key = providersKey
		}
		return note("register")
	})
	d.Endpoint = &Endpoint{
		library: &Library{strerror: purego.NewCallback(func(uintptr) uintptr { return 0 })},
		domain:  &fidDomain{fid: fid{ops: ops}, mr: &fiOpsMR{reg: reg}},
		keySize: 8,
	}
	return d
}

func TestRegistrationObeysEveryMode(t *testing.T) {
	type remote struct{ base, key uint64 }
	d, buf := newFakeDomain(), make([]byte, 100)
	for mode := Mode(0); mode <= everyMode; mode += Local {
		d.mode, d.calls = mode, nil
		r, err := d.Register(buf, PeersRead)
		if err != nil {
			t.Fatal(mode, err)
		}
		var got remote
		got.base, got.key = r.Remote()
		if err := r.Close(); err != nil {
			t.Fatal(mode, err)
		}

		want, calls := remote{key: d.requested[len(d.requested)-1]}, []string{"register"}
		if mode&VirtualAddress != 0 {
			want.base = uint64(at(&buf[0]))
		}
		if mode&ProviderKeys != 0 {
			want.key = providersKey
		}
		if mode&PerEndpoint != 0 {
			calls = append(calls, "bind", "enable")
		}
		if got != want || !slices.Equal(d.calls, append(calls, "close")) {
			t.Fatalf("under %v: got %+v after %v, want %+v after %v and close", mode, got, d.calls, want, calls)
		}
	}
}

func TestKeysAreRandomFitTheProviderAndSurviveCollisions(t *testing.T) {
	d := newFakeDomain()
	d.keySize, d.collisions = 6, 5
	r, err := d.Register(make([]byte, 1), PeersRead)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	slices.Sort(d.requested)
	if keys := slices.Compact(d.requested); len(keys) != 6 || keys[5] >= 1<<48 || keys[5] < 1<<40 {
		t.Errorf("the keys were %x", keys)
	}
}
