package shm

import (
	"crypto/rand"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// version covers the card, the hello, the segment's layout and the records.
const version = 2

// A card says where a module listens. It travels in little-endian binary.
type card struct {
	Version uint32
	Boot    [36]byte  // the running kernel's random id
	Network [2]uint64 // the device and inode of the network namespace
	Socket  [16]byte  // random, and so the socket's name cannot be taken first
}

func newCard() (card, error) {
	c := card{Version: version}
	boot, err := os.ReadFile("/proc/sys/kernel/random/boot_id")
	if err != nil {
		return card{}, fmt.Errorf("cannot identify this machine: %w", err)
	}
	copy(c.Boot[:], boot)
	var namespace unix.Stat_t
	if err := unix.Stat("/proc/thread-self/ns/net", &namespace); err != nil {
		return card{}, fmt.Errorf("cannot identify the network namespace: %w", err)
	}
	c.Network = [2]uint64{namespace.Dev, namespace.Ino}
	rand.Read(c.Socket[:])
	return c, nil
}

func (c *card) encode() []byte {
	b := binary.LittleEndian.AppendUint32(nil, c.Version)
	b = append(b, c.Boot[:]...)
	b = binary.LittleEndian.AppendUint64(b, c.Network[0])
	b = binary.LittleEndian.AppendUint64(b, c.Network[1])
	return append(b, c.Socket[:]...)
}

// address returns the socket's name in the abstract namespace, which leaves
// nothing on disk.
func (c *card) address() string { return "@railyard-shm-" + hex.EncodeToString(c.Socket[:]) }

// reach returns the address on a peer's card, or why c's owner cannot use it.
func (c *card) reach(encoded []byte) (string, error) {
	var peer card
	n, err := binary.Decode(encoded, binary.LittleEndian, &peer)
	switch {
	case err != nil || n != len(encoded) || peer.Version != version:
		return "", errors.New("its card is damaged, or from another release of Railyard")
	case peer.Boot != c.Boot:
		return "", errors.New("on another machine with the same node name")
	case peer.Network != c.Network:
		return "", errors.New("in another network namespace")
	}
	return peer.address(), nil
}
