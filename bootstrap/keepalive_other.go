//go:build !linux

package bootstrap

import "net"

// limitResends leaves the system's own limit in place.
func limitResends(*net.TCPConn) {}
