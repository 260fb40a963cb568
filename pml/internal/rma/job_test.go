package rma_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/pml/internal/conntest"
	"github.com/railyard-mpi/railyard/pml/internal/reliable"
	"github.com/railyard-mpi/railyard/pml/internal/remote"
	"github.com/railyard-mpi/railyard/pml/internal/rma"
	"github.com/railyard-mpi/railyard/pml/internal/wire"
)

const (
	// On the tests' rails a request moves up to piece bytes, and an access of more than
	// longest goes in bulk.
	piece, longest = 132, 1024
	windowID       = 7
	// add is the window's one operator. The one after it is nil.
	add = 0
)

// element describes the window's elements, which are numbers of eight bytes.
var element = rma.Element{Signature: 1, Size: 8}

var operators = []rma.Operator{add: addNumbers, nil}

func addNumbers(acc, in []byte) {
	for i := 0; i < len(acc); i += 8 {
		binary.LittleEndian.PutUint64(acc[i:], binary.LittleEndian.Uint64(acc[i:])+binary.LittleEndian.Uint64(in[i:]))
	}
}

func numbers(values ...uint64) (b []byte) {
	for _, v := range values {
		b = binary.LittleEndian.AppendUint64(b, v)
	}
	return b
}

// pattern returns bytes of which none is zero, and no two neighbours are alike.
func pattern(size int) []byte {
	b := make([]byte, size)
	for i := range b {
		b[i] = byte(i%251 + 1)
	}
	return b
}

// A job is three ranks that have a window. Rank 0 is the target of the other two.
type job struct {
	*conntest.Network
	t                     *testing.T
	target, origin, other *rank
	region                []byte // the target's region 0
	pushes                []*bulk
}

func newJob(t *testing.T, size int, rails ...conntest.Rail) *job {
	t.Helper()
	for i := range rails {
		if rails[i].EagerLimit == 0 {
			rails[i].EagerLimit, rails[i].PipelineLimit = piece, longest
		}
	}
	j := &job{Network: conntest.New(t, conntest.Config{Ranks: 3, Rails: rails}), t: t, region: make([]byte, size)}
	j.target, j.origin, j.other = j.newRank(0), j.newRank(1), j.newRank(2)
	j.attach(j.region)
	return j
}

// sharedMemory is a rail whose copies are over when their buffers come back.
func sharedMemory() conntest.Rail {
	rail := conntest.Trusted()
	rail.Memory, rail.SharesMemory = true, true
	return rail
}

// networkMemory is a rail on which a put that has failed may yet land.
func networkMemory() conntest.Rail {
	rail := conntest.Sound()
	rail.Memory = true
	return rail
}

func (j *job) attach(buf []byte) uint64 {
	j.t.Helper()
	number, err := j.target.window.Attach(buf)
	if err != nil {
		j.t.Fatal(err)
	}
	return number
}

// A rank stands in for an engine, and is its window's communicator.
type rank struct {
	*conntest.Rank
	job      *job
	copies   remote.Endpoint
	endpoint rma.Endpoint
	window   *rma.Window
	peers    []*rma.Peer
	ops      []*op // by token, less one
	broken   error
	stranger int // a rank that is no member, or -1
}

func (j *job) newRank(number int) *rank {
	r := &rank{Rank: j.Ranks[number], job: j, stranger: -1}
	r.OnDone, r.copies.Done = r.handedBack, r.handedBack
	for _, link := range r.Peers {
		copies := r.copies.NewPeer(&link.Conn)
		p := r.endpoint.NewPeer(link.Rank, &link.Conn, &copies)
		r.peers = append(r.peers, p)
		link.OnFrame = func(a conntest.Arrival) { p.Handle(a.Kind, a.Header, a.Payload) }
		link.OnPump = func() {
			p.Tend()
			copies.Advance()
			link.Conn.SendStatus()
			if link.Conn.SendPending() && p.Queued() {
				p.Send()
			}
		}
	}
	r.addWindow(element)
	return r
}

func (r *rank) addWindow(e rma.Element) {
	var err error
	r.window, err = r.endpoint.AddWindow(r, e, operators)
	if err != nil {
		r.job.t.Fatal(err)
	}
}

func (*rank) ID() uint64                 { return windowID }
func (r *rank) Broken() error            { return r.broken }
func (r *rank) HandBack(token btl.Token) { r.handedBack(token, nil) }

func (r *rank) RankOf(rank int) int {
	if rank == r.stranger {
		return -1
	}
	return rank
}

func (r *rank) handedBack(token btl.Token, err error) {
	if token == 0 || r.copies.HandedBack(token, err) {
		return
	}
	o := r.ops[token-1]
	o.loan.Out--
	if o.access != nil {
		o.access.HandedBack(err)
	}
}

// A bulk stands in for a transfer in chunks. It moves when the test says so.
type bulk struct {
	from, to       []byte
	pushed, pulled func(error)
	cancelled      bool
}

func (r *rank) Push(_ int, buf []byte, then func(error)) (name uint32, cancel func()) {
	b := &bulk{from: buf, pushed: then}
	r.job.pushes = append(r.job.pushes, b)
	// The names are far from those of accesses, so that one cannot pass for the other.
	return uint32(len(r.job.pushes) + firstPush - 1), func() { b.cancelled = true }
}

const firstPush = 100

func (r *rank) Pull(_ int, buf []byte, name uint32, then func(error)) {
	if i := uint(name - firstPush); i < uint(len(r.job.pushes)) {
		r.job.pushes[i].to, r.job.pushes[i].pulled = buf, then
	}
}

// move moves the bytes, and tells the receiver.
func (b *bulk) move() {
	copy(b.to, b.from)
	b.pulled(nil)
}

// settle lets everything happen, the transfers in bulk too.
func (j *job) settle() {
	j.t.Helper()
	j.Settle()
	for _, b := range j.pushes {
		if b.pulled != nil {
			b.move()
			b.pushed(nil)
			b.pulled = nil
			j.Settle()
		}
	}
}

// An op is an access or a detach.
type op struct {
	loan     reliable.Loan
	access   *rma.Access
	notified []int
	ends     []error
}

func (o *op) Loan() *reliable.Loan { return &o.loan }
func (o *op) Notify(tag int)       { o.notified = append(o.notified, tag) }

func (o *op) Accessed(err error) {
	o.access = nil
	o.ends = append(o.ends, err)
}

// start starts an access to the target. What it sends is held.
func (r *rank) start(request rma.Request) *op {
	o := r.begin(request)
	r.Progress()
	return o
}

// begin is start with no round of progress.
func (r *rank) begin(request rma.Request) *op {
	o := &op{loan: reliable.Loan{Token: btl.Token(len(r.ops) + 1)}}
	r.ops = append(r.ops, o)
	err := r.window.Check(&request)
	if err == nil {
		o.access, err = r.peers[0].NewAccess(r.window, o, &request)
	}
	if err != nil {
		o.Accessed(err)
		return o
	}
	o.access.Start()
	return o
}

// do carries out an access, which must succeed.
func (r *rank) do(request rma.Request) {
	r.job.t.Helper()
	o := r.start(request)
	r.job.settle()
	r.job.expectEnd(o, nil)
}

// lease has the rank hold a lease on region 0.
func (r *rank) lease() {
	r.job.t.Helper()
	r.do(rma.Request{Action: rma.Get})
}

// say sends a frame of the test's choosing to another rank.
func (r *rank) say(to *rank, f wire.Frame, payload []byte) {
	r.Peers[to.Number].Conn.Send(&reliable.Outgoing{Frame: f, Payload: payload})
	held := r.job.Held()
	held[len(held)-1].Deliver()
}

// part does what an engine does when a peer has gone, once the accesses to it have been abandoned.
func (r *rank) part(gone *rank) {
	gone.Stopped = true
	r.peers[gone.Number].Forget()
	r.Peers[gone.Number].Conn.Drop()
	r.Progress()
}

func (j *job) detach(number uint64) *op {
	o := new(op)
	j.target.window.Detach(number, o.Accessed)
	j.Progress()
	return o
}

func (j *job) expectEnd(o *op, want error) {
	j.t.Helper()
	if len(o.ends) != 1 || !errors.Is(o.ends[0], want) || o.loan.Out != 0 {
		j.t.Fatalf("the operation has ended with %v, and has %d loans out; want once, with %v", o.ends, o.loan.Out, want)
	}
}

func (j *job) expectPending(o *op) {
	j.t.Helper()
	if len(o.ends) > 0 {
		j.t.Fatalf("the operation has ended too soon, with %v", o.ends)
	}
}

func (j *job) expectBytes(got, want []byte) {
	j.t.Helper()
	if !bytes.Equal(got, want) {
		j.t.Fatalf("got %.32x; want %.32x", got, want)
	}
}

func (j *job) expectSent(k wire.Kind, want int) {
	j.t.Helper()
	if got := len(j.Sent(k)); got != want {
		j.t.Fatalf("%d frames of the kind %v were sent; want %d", got, k, want)
	}
}

// expectIdle requires that no rank waits for another, or blames it.
func (j *job) expectIdle() {
	j.t.Helper()
	for _, r := range []*rank{j.target, j.origin, j.other} {
		for i, p := range r.peers {
			if !r.Stopped && (p.Busy() || p.Queued() || len(r.Peers[i].Faults) > 0) {
				j.t.Fatalf("rank %d is busy with rank %d: %v, and finds the faults %q", r.Number, i, p.Busy(), r.Peers[i].Faults)
			}
		}
	}
}

// expectFault requires that a rank has found one fault in its peers.
func (r *rank) expectFault(want string) {
	r.job.t.Helper()
	faults := slices.Concat(r.Peers[0].Faults, r.Peers[1].Faults)
	if len(faults) != 1 || !strings.Contains(faults[0], want) {
		r.job.t.Fatalf("the faults are %q; want %q", faults, want)
	}
}

func (r *rank) expectStats(want rma.Stats) {
	r.job.t.Helper()
	got := r.endpoint.Stats()
	got.Steps = 0
	if got != want {
		r.job.t.Fatalf("got %+v; want %+v", got, want)
	}
}

// region0 names the target's first region.
var region0 = wire.RegionID{Window: windowID}
