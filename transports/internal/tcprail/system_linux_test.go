package tcprail

import (
	"net"
	"net/netip"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/btl/ports"
	"github.com/railyard-mpi/railyard/btl/socket"
)

func TestEachAddressListensAndBothEndsGetTheOptions(t *testing.T) {
	opts := options{unsentLimit: 12345, ackTimeout: 2500 * time.Millisecond}
	addrs := []netip.Prefix{netip.MustParsePrefix("127.0.0.1/8"), netip.MustParsePrefix("127.0.0.2/8")}
	r, err := onInterface(t.Context(), btl.Interface{Name: "lo", Addrs: addrs}, ports.Range{}, opts)
	if err != nil || len(r.endpoints) != len(addrs) {
		t.Fatalf("got %+v, %v", r, err)
	}
	defer r.listener.Close()
	for _, e := range r.endpoints {
		dialled, err := r.dialer.dial(t.Context(), e.String())
		if err != nil {
			t.Fatal(err)
		}
		accepted, err := tunedListener{r.listener, opts}.Accept()
		if err != nil {
			t.Fatal(err)
		}
		for _, conn := range []net.Conn{dialled, accepted} {
			if multipath, _ := conn.(*net.TCPConn).MultipathTCP(); multipath {
				t.Error("Multipath TCP is on")
			}
			fd, err := socket.Detach(conn)
			if err != nil {
				t.Fatal(err)
			}
			for option, want := range map[int]int{unix.TCP_NODELAY: 1, unix.TCP_NOTSENT_LOWAT: 12345, unix.TCP_USER_TIMEOUT: 2500} {
				if got, err := unix.GetsockoptInt(int(fd), unix.IPPROTO_TCP, option); got != want {
					t.Errorf("option %d is %d (%v), want %d", option, got, err, want)
				}
			}
			fd.Close()
		}
	}
}
