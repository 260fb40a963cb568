package bml_test

import (
	"context"
	"encoding/binary"
	"fmt"
	"log"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/self"
)

// A header is what every frame of this protocol starts with.
type header struct {
	Stamp    bml.Stamp
	Probe    bml.Probe
	Sequence uint32 // of the message, counted from 1; 0 if the frame carries none
	Ack      uint32 // how many messages the frame's sender has received
}

// An endpoint delivers messages to one peer, once each and in order, by go-back-N.
type endpoint struct {
	bml.BaseOwner
	name  string
	rails *bml.Manager
	route *bml.Route

	messages    []string // all that have been queued
	sent, acked uint32   // how many of them
	received    uint32
	owesAnswer  map[*bml.Path]bool
}

// Frame only takes notes. Like every method of an owner, it must not send.
func (e *endpoint) Frame(path *bml.Path, head, payload []byte) {
	var h header
	if _, err := binary.Decode(head, binary.LittleEndian, &h); err != nil {
		path.Reset(err)
		return
	}
	e.acked = max(e.acked, h.Ack)
	path.Received(h.Stamp)
	if h.Probe == bml.AlertProbe {
		e.route.Alert()
	}
	if h.Sequence == e.received+1 {
		e.received++
		fmt.Printf("%s: %q came by %s\n", e.name, payload, path.Rail())
	} else if h.Sequence > e.received+1 {
		path.RequestRetransmit() // it has overtaken another, and is dropped
	}
	if h.Sequence != 0 || h.Probe != bml.NoProbe {
		e.owesAnswer[path] = true
	}
}

// FramesLost goes back to the first message that is unacknowledged.
func (e *endpoint) FramesLost(*bml.Path) { e.sent = e.acked }

func (e *endpoint) Interest(*bml.Route) bml.Interest {
	if e.unacked() {
		return bml.Sending
	}
	return bml.Idle
}

func (e *endpoint) Event(event bml.Event) {
	fmt.Printf("%s: %v: %s: %v\n", e.name, event.Kind, event.Rail, event.Err)
}

func (e *endpoint) PeerExited(_ *bml.Route, cause error)   { log.Fatal(cause) }
func (e *endpoint) PeerTimedOut(_ *bml.Route, cause error) { log.Fatal(cause) }

func (e *endpoint) unacked() bool { return int(e.acked) < len(e.messages) }

// progress is one turn of the owner's loop. A real owner polls far more often than it
// ticks, and gives Tick the time that has really passed.
func (e *endpoint) progress() {
	e.rails.Poll()
	e.rails.Tick(bml.TickInterval)
	for _, path := range e.route.Paths() {
		probe := path.ProbeDue()
		if probe == bml.NoProbe && !e.owesAnswer[path] {
			continue
		}
		accepted := e.send(path, header{Probe: probe}, "")
		if accepted {
			path.ProbeSent()
			delete(e.owesAnswer, path)
		}
	}
	e.sent = max(e.sent, e.acked)
	for int(e.sent) < len(e.messages) {
		path := e.route.Best()
		if path == nil {
			return
		}
		accepted := e.send(path, header{Sequence: e.sent + 1}, e.messages[e.sent])
		if !accepted {
			return
		}
		e.sent++
	}
}

// send reports whether the path has accepted the frame.
func (e *endpoint) send(path *bml.Path, h header, payload string) bool {
	h.Stamp = path.Stamp()
	h.Ack = e.received
	head, err := binary.Append(nil, binary.LittleEndian, h)
	check(err)
	return path.Send(&btl.Frame{Header: head, Payload: []byte(payload)}) != btl.Full
}

func open(name string, rank int, cables ...*cable) *endpoint {
	e := &endpoint{name: name, owesAnswer: make(map[*bml.Path]bool)}
	cfg := bml.Config{Rank: rank, Size: 2, Secret: []byte("secret")}
	for _, c := range cables {
		cfg.Transports = append(cfg.Transports, bml.Use{Transport: c.transport})
	}
	var err error
	e.rails, err = bml.Open(context.Background(), cfg, e)
	check(err)
	return e
}

func (e *endpoint) connect(peersCard []byte) {
	card, err := bml.ParseCard(peersCard)
	check(err)
	check(e.rails.AddPeers([]bml.Card{card}))
	e.route, err = e.rails.Route(card.Rank)
	check(err)
}

// A sender and a receiver are joined by two rails. The one in use is cut, and loses a message
// without any error. The manager notices its silence, and the message goes again on the other.
func Example() {
	fast, slow := newCable("fast", 2), newCable("slow", 1)
	sender, receiver := open("sender", 0, fast, slow), open("receiver", 1, fast, slow)
	sender.connect(receiver.rails.Card())
	receiver.connect(sender.rails.Card())
	fmt.Println("rails that reach rank 1:", sender.rails.ReachingRails(1))

	deliver := func(message string) {
		sender.messages = append(sender.messages, message)
		for sender.unacked() {
			sender.progress()
			receiver.progress()
		}
	}
	deliver("one")
	fast.cut = true
	deliver("two")
	deliver("three")

	check(sender.rails.Close())
	check(receiver.rails.Close())
	// Output:
	// rails that reach rank 1: {0,1}
	// receiver: "one" came by fast
	// sender: path down: fast: silent while another rail answered
	// receiver: "two" came by slow
	// receiver: "three" came by slow
}

// A cable stands in for a network. It joins ranks of this process, until it is cut.
type cable struct {
	transport btl.Transport
	priority  int
	cut       bool
}

func newCable(name string, priority int) *cable {
	c := &cable{priority: priority}
	group := self.Group()
	c.transport = btl.Transport{Name: name, Open: func(ctx context.Context, cfg *btl.Config) ([]btl.Module, error) {
		modules, err := group.Open(ctx, cfg)
		for i, module := range modules {
			modules[i] = cableEnd{module, c}
		}
		return modules, err
	}}
	return c
}

type cableEnd struct {
	btl.Module
	cable *cable
}

func (e cableEnd) Info() btl.Info {
	return btl.Info{Priority: e.cable.priority, Delivery: btl.Sound, Intact: true, Polled: true, MaxPayload: btl.MinPayloadLimit}
}

func (e cableEnd) Send(rank int, f *btl.Frame) (btl.Result, error) {
	if e.cable.cut {
		return btl.Copied, nil
	}
	return e.Module.Send(rank, f)
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
