package ofi

import (
	"cmp"
	"context"
	"encoding/binary"
	"os"
	"strconv"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
)

// tried is the providers that most tests run on.
var tried = []string{"tcp", "shm", "verbs"}

// library lets the tests be run on another libfabric.
func library() string { return cmp.Or(os.Getenv("RAILYARD_OFI_LIBRARY"), "libfabric.so.1") }

func config(t *testing.T, rank int, settings map[string]string) *btl.Config {
	t.Helper()
	cfg := railtest.Config(t, rank, 3, nil)
	if settings[librarySetting] == "" {
		settings[librarySetting] = library()
	}
	var err error
	if cfg.Settings, err = btl.ParseSettings(Transport().Settings, settings); err != nil {
		t.Fatal(err)
	}
	cfg.Named = true
	return cfg
}

func needLibrary(t testing.TB) {
	t.Helper()
	if _, err := fabric.Load(library(), false); err != nil {
		testenv.Unavailable(t, err.Error())
	}
}

// need is for a provider of the real library, or for one of the fakes.
func need(t testing.TB, provider string) {
	t.Helper()
	if _, fake := fakes[provider]; fake {
		needFake(t)
	} else {
		needLibrary(t)
	}
}

func mustOpen(t *testing.T, provider string, rank int, adjust ...func(*btl.Config)) *module {
	t.Helper()
	need(t, provider)
	cfg := config(t, rank, settingsOf(provider))
	for _, f := range adjust {
		f(cfg)
	}
	modules, err := open(t.Context(), cfg)
	if err != nil || len(modules) != 1 {
		t.Fatalf("%d modules, %v", len(modules), err)
	}
	return modules[0].(*module)
}

func on(t *testing.T, provider string, test func(t *testing.T, j *railtest.Job, a, b *module)) {
	t.Run(provider, func(t *testing.T) {
		a, b := mustOpen(t, provider, 0), mustOpen(t, provider, 1)
		test(t, railtest.Start(t, a, b).Introduce(), a, b)
	})
}

func onEachProvider(t *testing.T, test func(t *testing.T, j *railtest.Job, a, b *module)) {
	for _, provider := range tried {
		on(t, provider, test)
	}
}

// pass sends a frame, and waits until it has arrived.
func pass(j *railtest.Job, from, to int) {
	j.T.Helper()
	before := len(j.Ranks[to].Log().Frames)
	j.Send(from, to, &btl.Frame{Header: []byte("header")})
	j.Await(to, before+1)
}

// A switchboard knows the ports of some modules of the tcp provider.
type switchboard struct{ ports sync.Map }

func (s *switchboard) add(m *module) {
	s.ports.Store(int(binary.BigEndian.Uint16(m.endpoint.Name()[2:])), true)
}

// transport returns the transport, with each module added and then wrapped.
func (s *switchboard) transport(wrap func(*module) btl.Module) btl.Transport {
	t := Transport()
	t.Open = func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := open(ctx, cfg)
		for i, m := range modules {
			s.add(m.(*module))
			modules[i] = wrap(m.(*module))
		}
		return modules, err
	}
	return t
}

// cut ends this process's connections to and from those ports, behind the
// provider's back.
func (s *switchboard) cut() error {
	known := func(address unix.Sockaddr) bool {
		in, ok := address.(*unix.SockaddrInet4)
		if ok {
			_, ok = s.ports.Load(in.Port)
		}
		return ok
	}
	entries, err := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		near, _ := unix.Getsockname(fd)
		if far, err := unix.Getpeername(fd); err == nil && (known(near) || known(far)) {
			_ = unix.Shutdown(fd, unix.SHUT_RDWR) // it may have ended with its other end
		}
	}
	return err
}
