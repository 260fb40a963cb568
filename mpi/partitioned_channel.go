package mpi

import (
	"slices"
	"sync"

	"github.com/railyard-mpi/railyard/internal/inside"
	"github.com/railyard-mpi/railyard/pml"
)

// This file pairs the two ends of a partitioned message. Their channel is a communicator of the sender
// and then the receiver.

// connect makes the channel. Each end counts its own calls, so that needs no message.
func (p *Partitioned) connect() (err error) {
	if p.peer == ProcNull {
		return nil
	}
	c := p.comm
	ends := []int{c.WorldRank(c.Rank()), c.p.Peer(p.peer)}
	if !p.sends {
		slices.Reverse(ends)
	}
	series := digest([]int{partitionedSeries, p.tag, ends[0], ends[1]})
	if ends[0] == ends[1] {
		// The two ends are counted apart, and share one channel.
		p.channel, err = c.rt.loops.join(c, series, p.sends)
		return err
	}
	p.channel, err = c.addChannel(c.group().NextOfSeries(series), ends)
	return err
}

func (c *Comm) addChannel(id pml.CommID, ends []int) (*Comm, error) {
	channel, err := c.rt.addComm(id, ends, inside.Topology{})
	if err == nil {
		channel.SetName("partitioned")
		private.Follow(channel.p, c.p)
	}
	return channel, err
}

// loops has the channels of the partitioned messages that a rank sends to itself.
type loops struct {
	mu sync.Mutex
	// unpaired has those that only one end has joined, the oldest first.
	unpaired map[loopEnd][]*Comm
	users    map[*Comm]int
}

type loopEnd struct {
	comm   *Comm
	series uint64
	sends  bool
}

func (l *loops) join(c *Comm, series uint64, sends bool) (*Comm, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	own, other := loopEnd{c, series, sends}, loopEnd{c, series, !sends}
	if waiting := l.unpaired[other]; len(waiting) > 0 {
		l.unpaired[other] = waiting[1:]
		if len(waiting) == 1 {
			delete(l.unpaired, other)
		}
		return waiting[0], nil
	}
	channel, err := c.addChannel(c.group().NextOfSeries(series), []int{c.WorldRank(c.Rank())})
	if err != nil {
		return nil, err
	}
	if l.users == nil {
		l.unpaired, l.users = make(map[loopEnd][]*Comm), make(map[*Comm]int)
	}
	l.unpaired[own], l.users[channel] = append(l.unpaired[own], channel), 2
	return channel, nil
}

// leave reports whether a channel has no end left on this rank.
func (l *loops) leave(channel *Comm) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.users[channel] > 1 {
		l.users[channel]--
		return false
	}
	delete(l.users, channel)
	return true
}
