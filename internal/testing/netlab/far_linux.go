package netlab

import (
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// A Link is a rail that the test's own process carries, since the kernel may be unable to delay packets.
type Link struct {
	// Delay is added each way.
	Delay time.Duration
	// FlowMegabits is the rate of each TCP connection, each way.
	FlowMegabits int
}

const (
	linkMTU = 9000
	// A flow's packets are dropped once they would wait for longestQueue.
	longestQueue = 50 * time.Millisecond
)

// NewOver returns a lab that has only its first rail, which is the given link.
func NewOver(t testing.TB, link Link) Lab {
	t.Helper()
	lab := Lab{NewHost(t), NewHost(t)}
	var (
		ends    [2]*os.File
		running sync.WaitGroup
	)
	t.Cleanup(running.Wait)
	for i, h := range lab {
		var err error
		h.Do(func() { ends[i], err = openTunnel(Rails[0]) })
		if err != nil {
			testenv.Unavailable(t, "making a tunnel needs /dev/net/tun: "+err.Error())
		}
		t.Cleanup(func() { ends[i].Close() })
		h.IP("address add %s/24 dev %s\nlink set dev %[2]s mtu %d txqueuelen 10000 up", Address(i, 0), Rails[0], linkMTU)
	}
	for i := range ends {
		running.Go(func() { link.carry(ends[i], ends[1-i]) })
	}
	return lab
}

func openTunnel(name string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
		return nil, errors.Join(err, unix.Close(fd))
	}
	return os.NewFile(uintptr(fd), name), nil
}

type packet struct {
	buf  [linkMTU]byte
	size int
	due  time.Time
}

// A flow is the packets of one connection, in one direction.
type flow struct {
	queue chan *packet
	free  time.Time // when the last of them will have left
}

// carry returns when from is closed.
func (l Link) carry(from, to *os.File) {
	const portsAt, queueLength = 20, 1 << 14 // behind the header of IPv4
	var delivering sync.WaitGroup
	defer delivering.Wait()
	flows, spare := make(map[[4]byte]*flow), sync.Pool{New: func() any { return new(packet) }}
	for {
		p := spare.Get().(*packet)
		var err error
		if p.size, err = from.Read(p.buf[:]); err != nil {
			return
		}
		ports, now := [4]byte(p.buf[portsAt:]), time.Now()
		f := flows[ports]
		if f == nil {
			f = &flow{queue: make(chan *packet, queueLength)}
			flows[ports] = f
			defer close(f.queue)
			delivering.Go(func() {
				for p := range f.queue {
					time.Sleep(time.Until(p.due))
					_, _ = to.Write(p.buf[:p.size]) // A network may lose it.
					spare.Put(p)
				}
			})
		}
		if wait := max(f.free.Sub(now), 0); wait < longestQueue {
			f.free = now.Add(wait + time.Duration(8*p.size)*time.Microsecond/time.Duration(l.FlowMegabits))
			p.due = f.free.Add(l.Delay)
			f.queue <- p
		}
	}
}
