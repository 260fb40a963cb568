package ofi

import (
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

var providers = []string{"tcp", "shm"}

// library lets the tests be run on another libfabric.
func library() string { return os.Getenv("RAILYARD_OFI_LIBRARY") }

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

func needLibrary(t *testing.T) {
	t.Helper()
	if _, err := fabric.Load(config(t, 0, map[string]string{}).Settings.Text(librarySetting)); err != nil {
		testenv.Unavailable(t, err.Error())
	}
}

func mustOpen(t *testing.T, cfg *btl.Config) *module {
	t.Helper()
	needLibrary(t)
	modules, err := open(t.Context(), cfg)
	if err != nil || len(modules) != 1 {
		t.Fatalf("%d modules, %v", len(modules), err)
	}
	return modules[0].(*module)
}

func onEachProvider(t *testing.T, test func(t *testing.T, j *railtest.Job, a, b *module)) {
	for _, provider := range providers {
		t.Run(provider, func(t *testing.T) {
			a := mustOpen(t, config(t, 0, map[string]string{providerSetting: provider}))
			b := mustOpen(t, config(t, 1, map[string]string{providerSetting: provider}))
			test(t, railtest.Start(t, a, b).Introduce(), a, b)
		})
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
