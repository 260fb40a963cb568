package ofi

import (
	"errors"
	"math/rand/v2"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/fabric"
	"github.com/railyard-mpi/railyard/transports/ofi/internal/wire"
)

const (
	// maxSeals is the most regions that peers can read directly. Any more are read by requests.
	maxSeals = 16384
	sealSize = 8
)

// seals is a table that peers read by RMA, with a word for each region that they may read so.
// The word is cleared when the region is taken back, and its registration may stay open. So a
// reader that finds the seal whole after it has read the bytes knows that they were the region's.
type seals struct {
	memory       []byte
	registration *fabric.Registration
	salt         uint64
	serial       uint32
	used         int // places, ever
	free         []uint16
}

func openSeals(e *fabric.Endpoint) (*seals, error) {
	memory, err := unix.Mmap(-1, 0, maxSeals*sealSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	r, err := e.Register(memory, fabric.PeersRead)
	if err != nil {
		return nil, errors.Join(err, unix.Munmap(memory))
	}
	return &seals{memory: memory, registration: r, salt: rand.Uint64() | 1, serial: rand.Uint32()}, nil
}

func (s *seals) word(place uint16) *atomic.Uint64 {
	return (*atomic.Uint64)(unsafe.Pointer(&s.memory[int(place)*sealSize]))
}

func (s *seals) hasRoom() bool { return len(s.free) > 0 || s.used < maxSeals }

// set seals a region, for which there is room, and returns its key.
func (s *seals) set(memory wire.Remote, size int) (key btl.Key, place uint16) {
	if last := len(s.free) - 1; last >= 0 {
		place, s.free = s.free[last], s.free[:last]
	} else {
		place = uint16(s.used)
		s.used++
	}
	s.serial++
	key = wire.Handle{Remote: memory, Size: uint64(size), Seal: place, Serial: s.serial}.Key(s.salt)
	s.word(place).Store(wire.ID(key).Seal())
	return key, place
}

func (s *seals) clear(place uint16) {
	s.word(place).Store(0)
	s.free = append(s.free, place)
}

// close is for when the endpoint has been closed.
func (s *seals) close() error {
	if err := s.registration.Close(); err != nil {
		return err
	}
	return unix.Munmap(s.memory)
}
