//go:build !linux

package stream

import "net"

// descriptors is always empty without epoll: every connection gets a pump.
type descriptors struct{}

func newDescriptors(func()) (*descriptors, error) { return new(descriptors), nil }

func canAdopt(net.Conn) bool { return false }

func (*descriptors) adopt(*link, net.Conn, *shelf) (wire, error) { return nil, nil }

func (*descriptors) arm() (busy bool) { return false }

func (*descriptors) close() {}

func (*module) sweep() bool { return false }
