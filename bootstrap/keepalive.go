package bootstrap

import (
	"net"
	"time"
)

const (
	probeInterval = 3 * time.Second
	// silenceLimit is how long a line to the root outlasts a silent network. It is
	// the default of the peer timeout, so as not to end a job that its rails would save.
	silenceLimit = 30 * time.Second
)

// keepAlive makes a connection fail when the machine at its other end is silent. The
// kernel answers the probes, so a process that is busy or stopped is not taken for dead.
func keepAlive(conn net.Conn) {
	if secured, ok := conn.(interface{ NetConn() net.Conn }); ok {
		conn = secured.NetConn()
	}
	if tcp, ok := conn.(*net.TCPConn); ok {
		probes := net.KeepAliveConfig{Enable: true, Idle: probeInterval, Interval: probeInterval, Count: int(silenceLimit/probeInterval) - 1}
		_ = tcp.SetKeepAliveConfig(probes) // the next process of the rank reveals a death too
		limitResends(tcp)
	}
}
