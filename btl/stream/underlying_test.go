package stream

import (
	"net"
	"testing"

	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

type circular struct{ net.Conn }

func (c circular) NetConn() net.Conn { return c }

func TestOnlyAStreamSocketIsTrustedToSayWhatHasArrived(t *testing.T) {
	tcp, _ := railtest.Connected(t)
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer udp.Close()
	for conn, want := range map[net.Conn]bool{
		tcp: true, wrapped{wrapped{tcp}}: true,
		udp: false, struct{ net.Conn }{tcp}: false, circular{tcp}: false, wrapped{nil}: false,
	} {
		if got := socketUnder(conn) != nil; got != want {
			t.Errorf("a socket was found under %#v: %v", conn, got)
		}
	}
}
