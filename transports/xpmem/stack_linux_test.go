package xpmem_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/transports/xpmem"
	"github.com/railyard-mpi/railyard/transports/xpmem/internal/fake"
)

var harness = conformance.Harness{New: func() btl.Transport { return xpmem.On(fake.New()) }}

func TestMain(m *testing.M) {
	conformance.Serve(harness)
	m.Run()
}

func TestConformance(t *testing.T) {
	testenv.NeedCMA(t)
	conformance.Test(t, harness)
}

// full is a module whose table has no room.
type full struct{ btl.Module }

type noRoom struct{ btl.Memory }

func (m full) Memory() btl.Memory { return noRoom{m.Module.Memory()} }

func (noRoom) Register([]byte, btl.Access) (btl.Key, error) {
	return btl.Key{}, &btl.Error{Scope: btl.ScopeOperation, Err: errors.New("no room")}
}

func refusing(t btl.Transport) btl.Transport {
	open := t.Open
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		if err == nil {
			modules[0] = full{modules[0]}
		}
		return modules, err
	}
	return t
}

func TestLongMessageTakesTheBestWayThatWorks(t *testing.T) {
	const size = 1 << 20
	working, worn := xpmem.On(xpmem.Device(t)), fake.New()
	var exhausted atomic.Bool
	worn.Before = func(operation string) error {
		if operation == "attach" && exhausted.Load() {
			return errors.New("out of mappings")
		}
		return nil
	}
	for _, c := range []struct {
		name      string
		transport btl.Transport
		alloc     bool
		cma, want string
	}{
		{"Alloc memory", working, true, "on", "shm"},
		{"the heap", working, false, "on", "xpmem"},
		{"xpmem refuses", refusing(working), false, "on", "shm"},
		{"both refuse", refusing(working), false, "off", "frames"},
		{"attaching fails later", xpmem.On(worn), false, "off", "frames"},
	} {
		err := mpi.RunLocal(t.Context(), 2, func(ctx context.Context, world *mpi.Comm) error {
			content, buf := bytes.Repeat([]byte{1, 2, 3, 4}, size/4), make([]byte, size)
			if err := world.Barrier(ctx); err != nil {
				return err
			}
			if world.Rank() == 0 {
				if c.alloc {
					whole, err := mpi.Alloc[byte](world, size+2)
					if err != nil {
						return err
					}
					buf = whole[1 : size+1]
				}
				copy(buf, content)
				exhausted.Store(true)
				defer exhausted.Store(false)
				return mpi.Send(ctx, world, buf, 1, 0)
			}
			if _, err := mpi.Recv(ctx, world, buf, 0, 0); err != nil {
				return err
			}
			dump, way := world.Runtime().Dump(), "shm"
			switch {
			case dump.Stats.RemoteReads == 0:
				way = "frames"
			case strings.Contains(dump.String(), "\n  xpmem: attached a region of rank 0"):
				way = "xpmem"
			}
			if way != c.want || !bytes.Equal(buf, content) {
				return fmt.Errorf("it came by %s, want %s; intact: %v", way, c.want, bytes.Equal(buf, content))
			}
			return nil
		}, mpi.WithEnv(nil), mpi.WithPlugin(c.transport), mpi.WithTransports("shm", "xpmem"), mpi.WithTransportSetting("shm", "cma", c.cma))
		if err != nil {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
