package stream

import (
	"sync"

	"github.com/railyard-mpi/railyard/btl"
)

// A driven module is event-driven: a goroutine of its own polls the module inside
// it, whenever there is mail. Frames do not come that way. Each pump hands up its
// own, so the lock that Send needs is never held while the sink blocks.
type driven struct {
	btl.Base
	mu    sync.Mutex
	inner *module

	mail, closed chan struct{}
	driver       sync.WaitGroup
}

func newDriven(m *module) *driven {
	d := &driven{inner: m, mail: make(chan struct{}, 1), closed: make(chan struct{})}
	m.mail.wake = func() { signal(d.mail) }
	return d
}

func (d *driven) Info() btl.Info { return d.inner.Info() }

func (d *driven) Card() []byte { return d.inner.Card() }

func (d *driven) Start(sink btl.Sink) {
	d.inner.Start(sink)
	d.driver.Go(func() {
		for {
			select {
			case <-d.mail:
				d.mu.Lock()
				d.inner.Poll()
				d.mu.Unlock()
			case <-d.closed:
				return
			}
		}
	})
}

func (d *driven) AddPeers(peers []btl.Peer) btl.Reach {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inner.AddPeers(peers)
}

func (d *driven) RemovePeer(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inner.RemovePeer(rank)
}

func (d *driven) Send(rank int, f *btl.Frame) (btl.Result, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.inner.Send(rank, f)
}

func (d *driven) Flush() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inner.Flush()
}

func (d *driven) Reset(rank int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inner.Reset(rank)
}

func (d *driven) Close() error {
	select {
	case <-d.closed:
		return nil
	default:
	}
	close(d.closed)
	d.driver.Wait()
	return d.inner.Close()
}
