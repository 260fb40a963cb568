package main

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/bml"
	"github.com/railyard-mpi/railyard/btl"
)

// A layer delivers short tagged messages once and in order, for as long as any rail reaches the
// peer. It serves one goroutine, and moves messages only during its calls.
type layer struct {
	bml.BaseOwner
	rails    *bml.Manager
	peers    []*peer // by rank
	wake     chan struct{}
	lastTick time.Time
}

// A peer is the two streams of messages between this rank and another.
type peer struct {
	route *bml.Route
	gone  error

	unacked []message // the first has the number acked+1
	acked   uint32
	sent    int // how many of the unacked are on their way

	received uint32
	arrived  []message // those that no receive has taken
	awaited  bool
	owed     []*bml.Path // those on which the peer waits for an answer
}

type message struct {
	tag       int32
	payload   []byte
	transport string // by which it arrived
}

// A header starts every frame.
type header struct {
	Stamp    bml.Stamp
	Probe    bml.Probe
	Sequence uint32 // counted from 1; 0 if the frame carries no message
	Ack      uint32 // how many messages the frame's sender has received
	Tag      int32
}

// open opens the rails. exchange trades this rank's card for those of all the ranks.
func open(ctx context.Context, cfg bml.Config, exchange func(card []byte) ([][]byte, error)) (*layer, error) {
	l := &layer{wake: make(chan struct{}, 1), lastTick: time.Now()}
	var err error
	if l.rails, err = bml.Open(ctx, cfg, l); err != nil {
		return nil, err
	}
	if err := l.connect(cfg.Size, exchange); err != nil {
		return nil, errors.Join(err, l.rails.Close())
	}
	return l, nil
}

func (l *layer) connect(size int, exchange func(card []byte) ([][]byte, error)) error {
	for _, rail := range l.rails.Rails() {
		if rail.Info.MaxPayload > 0 && rail.Info.Delivery == btl.BestEffort {
			return fmt.Errorf("%s loses frames without a word, and this layer has no timer for that", rail.Name)
		}
	}
	encoded, err := exchange(l.rails.Card())
	if err != nil {
		return err
	}
	cards := make([]bml.Card, len(encoded))
	for i, data := range encoded {
		if cards[i], err = bml.ParseCard(data); err != nil {
			return err
		}
	}
	if err := l.rails.AddPeers(cards); err != nil {
		return err
	}
	for rank := range size {
		route, err := l.rails.Route(rank)
		if err != nil {
			return err
		}
		l.peers = append(l.peers, &peer{route: route})
	}
	return nil
}

// Frame only takes notes. Like every method of an owner, it must not send.
func (l *layer) Frame(path *bml.Path, head, payload []byte) {
	var h header
	if _, err := binary.Decode(head, binary.LittleEndian, &h); err != nil {
		path.Reset(err)
		return
	}
	p := l.peers[path.Rank()]
	if news := int(h.Ack) - int(p.acked); news > 0 && news <= len(p.unacked) {
		p.unacked, p.acked, p.sent = p.unacked[news:], h.Ack, max(p.sent-news, 0)
	}
	path.Received(h.Stamp)
	if h.Probe == bml.AlertProbe {
		p.route.Alert()
	}
	switch {
	case h.Sequence == p.received+1:
		p.received++
		p.arrived = append(p.arrived, message{h.Tag, slices.Clone(payload), path.Transport()})
	case h.Sequence > p.received+1:
		path.RequestRetransmit() // it has overtaken another, and this layer keeps no early frame
	}
	if (h.Sequence != 0 || h.Probe != bml.NoProbe) && !slices.Contains(p.owed, path) {
		p.owed = append(p.owed, path)
	}
}

// FramesLost goes back to the first message that is unacknowledged.
func (l *layer) FramesLost(path *bml.Path) { l.peers[path.Rank()].sent = 0 }

// Interest tells the manager which peers to probe, and so which paths to fail over.
func (l *layer) Interest(r *bml.Route) bml.Interest {
	switch p := l.peers[r.Rank()]; {
	case p.gone != nil:
		return bml.Idle
	case len(p.unacked) > 0:
		return bml.Sending
	case p.awaited:
		return bml.Waiting
	}
	return bml.Idle
}

func (l *layer) PeerExited(r *bml.Route, cause error)     { l.peers[r.Rank()].gone = cause }
func (l *layer) PeerTimedOut(r *bml.Route, cause error)   { l.peers[r.Rank()].gone = cause }
func (l *layer) OutOfResources(r *bml.Route, cause error) { l.peers[r.Rank()].gone = cause }

// Wake is the only method that other goroutines call.
func (l *layer) Wake() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// progress moves messages until done reports true.
func (l *layer) progress(ctx context.Context, done func() bool) error {
	for ctx.Err() == nil {
		worked := l.rails.Poll()
		if elapsed := time.Since(l.lastTick); elapsed >= bml.TickInterval {
			l.rails.Tick(elapsed)
			l.lastTick = time.Now()
		}
		for _, p := range l.peers {
			p.pump()
		}
		if done() {
			return nil
		}
		if !worked && !l.rails.Arm() {
			select {
			case <-l.wake:
			case <-time.After(bml.TickInterval):
			}
		}
	}
	return ctx.Err()
}

// pump sends the probes and answers that are due, and then the messages.
func (p *peer) pump() {
	if p.gone != nil {
		return
	}
	for _, path := range p.route.Paths() {
		probe := path.ProbeDue()
		if probe == bml.NoProbe && !slices.Contains(p.owed, path) {
			continue
		}
		accepted := p.offer(path, header{Probe: probe}, nil)
		if accepted {
			path.ProbeSent()
			p.owed = slices.DeleteFunc(p.owed, func(other *bml.Path) bool { return other == path })
		}
	}
	for p.sent < len(p.unacked) && p.route.Best() != nil {
		m := p.unacked[p.sent]
		accepted := p.offer(p.route.Best(), header{Sequence: p.acked + uint32(p.sent) + 1, Tag: m.tag}, m.payload)
		if !accepted {
			return
		}
		p.sent++
	}
}

// offer reports whether the path has accepted the frame.
func (p *peer) offer(path *bml.Path, h header, payload []byte) bool {
	h.Stamp, h.Ack = path.Stamp(), p.received
	head, _ := binary.Append(nil, binary.LittleEndian, h) // a header has a fixed size, so this cannot fail
	return !path.Full() && path.Send(&btl.Frame{Header: head, Payload: payload}) != btl.Full
}

// send queues a copy of a message, and keeps it until the peer has acknowledged it.
func (l *layer) send(dest int, tag int32, payload []byte) error {
	p := l.peers[dest]
	if limit := p.route.Limits().Payload; len(payload) > limit {
		return fmt.Errorf("a message to rank %d has %d bytes; the limit is %d", dest, len(payload), limit)
	}
	p.unacked = append(p.unacked, message{tag: tag, payload: slices.Clone(payload)})
	p.pump()
	return p.gone
}

// receive returns the earliest message from a rank that has the tag.
func (l *layer) receive(ctx context.Context, source int, tag int32) (message, error) {
	p, i := l.peers[source], -1
	p.awaited = true
	err := l.progress(ctx, func() bool {
		i = slices.IndexFunc(p.arrived, func(m message) bool { return m.tag == tag })
		return i >= 0 || p.gone != nil
	})
	p.awaited = false
	if i < 0 {
		return message{}, errors.Join(err, p.gone)
	}
	m := p.arrived[i]
	p.arrived = slices.Delete(p.arrived, i, i+1)
	return m, nil
}

// close waits until each peer has acknowledged all that it was sent, or has gone.
func (l *layer) close(ctx context.Context) error {
	l.rails.BeginClose()
	err := l.progress(ctx, func() bool {
		return !slices.ContainsFunc(l.peers, func(p *peer) bool { return len(p.unacked) > 0 && p.gone == nil })
	})
	return errors.Join(err, l.rails.Close())
}
