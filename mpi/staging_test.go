package mpi

import (
	"context"
	"runtime"
	"runtime/debug"
	"testing"
	"weak"

	"github.com/railyard-mpi/railyard/internal/strided"
)

// The runtime of Go holds on to a sync.Pool for a collection after its last use. In a
// process that makes many jobs, what the pool held on to would grow with each cycle.
func TestClosedRuntimeIsNotKeptByItsPools(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	closed := func() weak.Pointer[Runtime] {
		rt, err := Init(context.Background(), WithEnv(nil))
		if err != nil {
			t.Fatal(err)
		}
		if err := rt.Close(context.Background()); err != nil {
			t.Fatal(err)
		}
		held, err := private.Staging(rt.engine).Get(new(strided.View))
		if err != nil {
			t.Fatal(err)
		}
		held.Release()
		return weak.Make(rt)
	}()
	runtime.GC()
	if closed.Value() != nil {
		t.Error("the runtime has outlived a collection")
	}
}
