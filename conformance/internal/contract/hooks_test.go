package contract_test

import (
	"testing"

	"github.com/railyard-mpi/railyard/btl"
)

// A broken is a reference module, with hooks that replace some of its methods.
type broken struct {
	btl.Module
	t        *testing.T
	cfg      *btl.Config
	sink     btl.Sink // the true one
	lastLoan *[]byte  // shared by the job
	hooks
}

type hooks struct {
	info    func(*btl.Info)
	polling func()
	closing func()

	addPeers   func(peers []btl.Peer) btl.Reach
	removePeer func(rank int)
	send       func(rank int, f *btl.Frame) (btl.Result, error)
	flush      func()
	reset      func(rank int)
	arm        func() bool

	frame func(from int, header, payload []byte)
	place func(from int, header []byte, size int) []byte
	done  func(token btl.Token, err error)
	room  func(rank int)
	fail  func(rank int, err error)
	wake  func()

	register   func(buf []byte, access btl.Access) (btl.Key, error)
	deregister func(key btl.Key)
	get        func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error
}

type brokenSink struct {
	btl.Sink
	*hooks
}

type brokenMemory struct {
	btl.Memory
	*hooks
}

// everyThousandth returns a hook that hands most frames up, and a few to f.
func (b *broken) everyThousandth(f func(int, []byte, []byte)) func(int, []byte, []byte) {
	seen := 0
	return func(from int, header, payload []byte) {
		seen++
		if seen%1000 == 0 {
			f(from, header, payload)
			return
		}
		b.sink.Frame(from, header, payload)
	}
}

// holdBack keeps frames with More until Flush, without copying them.
func (b *broken) holdBack() {
	var held []func()
	b.send = func(rank int, f *btl.Frame) (btl.Result, error) {
		if kept := *f; f.More {
			held = append(held, func() { _, _ = b.Module.Send(rank, &kept) })
			return btl.Copied, nil
		}
		return b.Module.Send(rank, f)
	}
	b.flush = func() {
		for _, send := range held {
			send()
		}
		held = nil
	}
}

func (b *broken) Info() btl.Info {
	info := b.Module.Info()
	if b.info != nil {
		b.info(&info)
	}
	return info
}

func (b *broken) Start(s btl.Sink) {
	b.sink = s
	b.Module.Start(brokenSink{s, &b.hooks})
}

func (b *broken) Memory() btl.Memory { return brokenMemory{b.Module.Memory(), &b.hooks} }

func (b *broken) Poll() bool {
	if b.polling != nil {
		b.polling()
	}
	return b.Module.Poll()
}

func (b *broken) Close() error {
	if b.closing != nil {
		b.closing()
	}
	return b.Module.Close()
}

func (b *broken) AddPeers(peers []btl.Peer) btl.Reach {
	if b.addPeers != nil {
		return b.addPeers(peers)
	}
	return b.Module.AddPeers(peers)
}

func (b *broken) RemovePeer(rank int) {
	if b.removePeer != nil {
		b.removePeer(rank)
		return
	}
	b.Module.RemovePeer(rank)
}

func (b *broken) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if b.send != nil {
		return b.send(rank, f)
	}
	return b.Module.Send(rank, f)
}

func (b *broken) Flush() {
	if b.flush != nil {
		b.flush()
		return
	}
	b.Module.Flush()
}

func (b *broken) Reset(rank int) {
	if b.reset != nil {
		b.reset(rank)
		return
	}
	b.Module.Reset(rank)
}

func (b *broken) Arm() bool {
	if b.arm != nil {
		return b.arm()
	}
	return b.Module.Arm()
}

func (b brokenSink) Frame(from int, header, payload []byte) {
	if b.frame != nil {
		b.frame(from, header, payload)
		return
	}
	b.Sink.Frame(from, header, payload)
}

func (b brokenSink) Place(from int, header []byte, size int) []byte {
	if b.place != nil {
		return b.place(from, header, size)
	}
	return b.Sink.Place(from, header, size)
}

func (b brokenSink) Done(token btl.Token, err error) {
	if b.done != nil {
		b.done(token, err)
		return
	}
	b.Sink.Done(token, err)
}

func (b brokenSink) Room(rank int) {
	if b.room != nil {
		b.room(rank)
		return
	}
	b.Sink.Room(rank)
}

func (b brokenSink) Fail(rank int, err error) {
	if b.fail != nil {
		b.fail(rank, err)
		return
	}
	b.Sink.Fail(rank, err)
}

func (b brokenSink) Wake() {
	if b.wake != nil {
		b.wake()
		return
	}
	b.Sink.Wake()
}

func (b brokenMemory) Register(buf []byte, access btl.Access) (btl.Key, error) {
	if b.register != nil {
		return b.register(buf, access)
	}
	return b.Memory.Register(buf, access)
}

func (b brokenMemory) Deregister(key btl.Key) {
	if b.deregister != nil {
		b.deregister(key)
		return
	}
	b.Memory.Deregister(key)
}

func (b brokenMemory) Get(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
	if b.get != nil {
		return b.get(rank, buf, key, offset, token)
	}
	return b.Memory.Get(rank, buf, key, offset, token)
}
