package xpmem

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/transports/xpmem/internal/driver"
)

// version covers the card and the table's layout.
const version = 1

// maxAddress is beyond the address space of any process, and far from overflow.
const maxAddress = 1 << 57

// A card says where a module's table is. It travels in little-endian binary.
type card struct {
	Version   uint32
	Boot      [36]byte  // the running kernel's random id
	Namespace [2]uint64 // the device and inode of the pid namespace
	Pid       int32
	Nonce     uint64
	Segment   driver.Segment // the whole address space
	Table     uint64
}

// newCard returns a card that lacks only the segment and the table.
func newCard() (card, error) {
	c := card{Version: version, Pid: int32(os.Getpid()), Nonce: rand.Uint64()}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return card{}, fmt.Errorf("cannot identify this machine: %w", err)
	}
	copy(c.Boot[:], boot)
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/self/ns/pid", &namespace); err != nil {
		return card{}, fmt.Errorf("cannot identify the pid namespace: %w", err)
	}
	c.Namespace = [2]uint64{namespace.Dev, namespace.Ino}
	return c, nil
}

func (c *card) encode() []byte {
	b, _ := binary.Append(nil, binary.LittleEndian, c) // its size is fixed
	return b
}

// neighbour decodes a peer's card, or says why c's owner cannot use it.
func (c *card) neighbour(encoded []byte) (card, error) {
	var peer card
	n, err := binary.Decode(encoded, binary.LittleEndian, &peer)
	switch {
	case err != nil || n != len(encoded) || peer.Version != version ||
		peer.Pid <= 0 || peer.Table >= maxAddress || peer.Table%wordSize != 0:
		return card{}, errors.New("its card is damaged, or from another release of Railyard")
	case peer.Boot != c.Boot:
		return card{}, errors.New("on another machine with the same node name")
	case peer.Namespace != c.Namespace:
		return card{}, errors.New("in another pid namespace, where its death could not be seen")
	}
	return peer, nil
}

// seal returns the word that heads the card's table. Finding it there shows
// that the card leads to that rank of this job, and that the rank is alive.
func (c *card) seal(key [32]byte, rank int, incarnation uint32) uint64 {
	mac := hmac.New(sha256.New, key[:])
	mac.Write(binary.LittleEndian.AppendUint64(c.encode(), uint64(rank)<<32|uint64(incarnation)))
	return binary.LittleEndian.Uint64(mac.Sum(nil))
}
