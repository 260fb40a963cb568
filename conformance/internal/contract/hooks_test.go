package contract_test

import (
	"context"
	"sync"
	"testing"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/btl"
)

// A broken is a reference module, with hooks that replace some of its methods.
type broken struct {
	btl.Module
	t             *testing.T
	ctx           context.Context // of Open
	cfg           *btl.Config
	sink          btl.Sink // the true one
	job, everyJob *shared
	hooks
}

// shared is what a flaw's modules have in common.
type shared struct {
	buf   []byte
	key   btl.Key
	flag  atomic.Bool
	sinks sync.Map
}

type hooks struct {
	heard atomic.Bool // a frame has been handed up

	info     func(*btl.Info)
	noMemory bool
	open     func(*btl.Config) (btl.Module, error) // opens a module to use in place of the reference's
	// These are called before their methods.
	starting, polling, quiescing, dumping, accepting, closing func()

	card       func() []byte
	poll       func() bool
	addPeers   func(peers []btl.Peer) btl.Reach
	removePeer func(rank int)
	send       func(rank int, f *btl.Frame) (btl.Result, error)
	flush      func()
	reset      func(rank int)
	arm        func() bool

	frame   func(from int, header, payload []byte)
	place   func(from int, header []byte, size int) []byte
	done    func(token btl.Token, err error)
	room    func(rank int)
	fail    func(rank int, err error)
	wake    func()
	placing func(from int, header []byte, size, stored int)
	placed  func(from int, header []byte, size int)
	refused func(why error)

	register   func(buf []byte, access btl.Access) (btl.Key, error)
	deregister func(key btl.Key)
	get        func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error
	alloc      func(size int) ([]byte, error)
	free       func(buf []byte) error
	mapKey     func(rank int, key btl.Key) (btl.Mapping, error)
}

type brokenSink struct {
	btl.Sink
	*hooks
}

type brokenMemory struct {
	btl.Memory
	*hooks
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
	call(b.starting)
	b.Module.Start(brokenSink{s, &b.hooks})
}

func call(hook func()) {
	if hook != nil {
		hook()
	}
}

func (b *broken) Memory() btl.Memory {
	if b.noMemory || b.Module.Memory() == nil {
		return nil
	}
	return brokenMemory{b.Module.Memory(), &b.hooks}
}

func (b *broken) Map(rank int, key btl.Key) (btl.Mapping, error) {
	if b.mapKey != nil {
		return b.mapKey(rank, key)
	}
	return b.Module.Map(rank, key)
}

func (b *broken) Card() []byte {
	if b.card != nil {
		return b.card()
	}
	return b.Module.Card()
}

func (b *broken) Quiesce() { call(b.quiescing) }

func (b *broken) Dump() []string {
	call(b.dumping)
	return nil
}

func (b *broken) Poll() bool {
	call(b.polling)
	if b.poll != nil {
		return b.poll()
	}
	return b.Module.Poll()
}

func (b *broken) Close() error {
	call(b.closing)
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
	b.heard.Store(true)
	b.Sink.Frame(from, header, payload)
}

func (b brokenSink) Place(from int, header []byte, size int) []byte {
	if b.place != nil {
		return b.place(from, header, size)
	}
	return b.Sink.Place(from, header, size)
}

func (b brokenSink) Placing(from int, header []byte, size, stored int) {
	if b.placing != nil {
		b.placing(from, header, size, stored)
		return
	}
	b.Sink.Placing(from, header, size, stored)
}

func (b brokenSink) Placed(from int, header []byte, size int) {
	if b.placed != nil {
		b.placed(from, header, size)
		return
	}
	b.Sink.Placed(from, header, size)
}

func (b brokenSink) Refused(why error) {
	if b.refused != nil {
		b.refused(why)
		return
	}
	b.Sink.Refused(why)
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

func (b brokenMemory) Alloc(size int) ([]byte, error) {
	if b.alloc != nil {
		return b.alloc(size)
	}
	return b.Memory.Alloc(size)
}

func (b brokenMemory) Free(buf []byte) error {
	if b.free != nil {
		return b.free(buf)
	}
	return b.Memory.Free(buf)
}
