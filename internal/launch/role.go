package launch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/internal/launch/link"
	"github.com/railyard-mpi/railyard/internal/launch/meet"
	"github.com/railyard-mpi/railyard/internal/launch/protocol"
	"github.com/railyard-mpi/railyard/internal/launch/root"
)

// This file decides whom a launcher follows: the root that it finds, the next one when that is
// lost, or a root of its own.

const (
	// unreachableTime is how long the root's machine may have no address, or not answer, at the start.
	unreachableTime = 10 * time.Second
	// excuseTime is how long a launcher that cannot run the program tries to tell the others.
	excuseTime = 3 * time.Second
)

// openDoor makes the door of a launcher that has a Team, and opens it if this is the first root.
func (l *launcher) openDoor(ctx context.Context) *Failure {
	t := l.Team
	if t == nil {
		return nil
	}
	l.door = meet.NewDoor(t.Secret, t.Addresses, link.TimingFor(t.PeerTimeout))
	var err error
	switch {
	case t.Machine != 0 && !t.isFront() || t.Guest:
		return nil
	case t.Invite == nil && l.door.Taken(ctx, t.Root): // by the first root's successor, or by mistake
		return nil
	case len(t.Root) > 0:
		err = l.door.ListenAsRoot(t.Root[0])
	default:
		err = l.door.Listen(0)
	}
	if err == nil && t.Invite != nil {
		err = t.Invite(l.door.Addresses())
	}
	if err != nil {
		return protocol.Failed(1, err)
	}
	return nil
}

// excuse spends a moment on telling the other launchers why this one cannot run the program. It returns f.
func (l *launcher) excuse(ctx context.Context, f *Failure) *Failure {
	if l.Team == nil || l.Team.isFront() || f.Code > protocol.CodeSignalBase {
		return f
	}
	team := *l.Team
	team.StartTimeout = excuseTime
	l.Team, l.join.Failure, l.Trace = &team, f, ""
	if told := l.serve(ctx); told != nil && told.Told {
		return told
	}
	return f
}

// takePart follows one root after another, until one ends the job or none is found.
func (l *launcher) takePart() *Failure {
	var (
		way *meet.Way
		f   *Failure
	)
	if l.door != nil && l.door.Addresses() == nil {
		way, f = l.find(l.Team.Root)
	}
	for f == nil {
		var lastWord protocol.Message
		if way == nil {
			lastWord = l.lead()
		} else {
			lastWord = l.follow(way.Open)
		}
		switch m := lastWord.(type) {
		case protocol.Finish:
			l.told = l.told || m.Hurried
			return m.Failure
		case protocol.Elsewhere:
			l.view = nil
			way, f = l.find(m.Addresses)
		case lostRoot:
			way, f = l.regroup(way.Root, m.why)
		}
	}
	return f
}

// search runs a search for the root, while the loop takes signals. Without an error, nil means
// that this launcher is to be the root.
func (l *launcher) search(limit time.Duration, late error, look func(context.Context) (*meet.Way, error)) (way *meet.Way, f *Failure) {
	ctx, stop := context.WithCancelCause(context.Background())
	defer stop(nil)
	l.stopSearch = stop
	if limit > 0 {
		defer l.loop.After(limit, func() { stop(late) })()
	}
	var err error
	go func() {
		way, err = look(ctx)
		l.loop.Do(func() { l.stopSearch = nil })
	}()
	l.loop.Until(func() bool { return l.stopSearch == nil })
	if f, told := errors.AsType[*Failure](context.Cause(ctx)); told {
		if way != nil {
			way.Abandon()
		}
		return nil, f
	}
	if err != nil {
		return nil, protocol.Failed(1, err)
	}
	return way, nil
}

func (l *launcher) find(addresses []string) (*meet.Way, *Failure) {
	t, join := l.Team, l.join
	s := meet.Search{
		Addresses: addresses, MayLead: t.Machine == AnyMachine,
		Waiting: func(why error) { l.loop.Do(func() { l.say("waiting for %v", why) }) },
	}
	if !t.Patient {
		s.Unreachable = unreachableTime
	}
	if t.Invited {
		s.Refused = unreachableTime
	}
	late := fmt.Errorf("%s timed out after %v", join.Launcher.Host, t.StartTimeout)
	return l.search(t.StartTimeout, late, func(ctx context.Context) (*meet.Way, error) {
		ctx, stop := context.WithCancelCause(ctx)
		defer stop(nil)
		go func() {
			select {
			case <-t.Recalled:
				stop(errors.New("ssh ended"))
			case <-ctx.Done():
			}
		}()
		return l.door.Find(ctx, s, join)
	})
}

// regroup is for a launcher that has lost its root, and has ended its ranks.
func (l *launcher) regroup(lost protocol.Launcher, why error) (*meet.Way, *Failure) {
	loss := protocol.Failedf("the root at %s %v", lost.Addresses[0], why)
	me := -1
	if l.view != nil {
		me = slices.IndexFunc(l.view.Launchers, func(other protocol.Launcher) bool { return other.ID == l.door.ID })
		if old := &l.view.Launchers[0]; old.ID == lost.ID {
			old.Addresses = lost.Addresses
			loss = protocol.Failedf("the root, on %s, %v", old.Where(), why)
		}
	}
	if me < 0 || l.ending || !l.Recover.StartsAgain() {
		return nil, loss
	}
	if !l.join.Quiet {
		l.say("%v; looking for the other launchers", loss)
	}
	l.doubts = l.doubts || !errors.Is(why, link.ErrGone)
	l.join.Launcher.Machine = l.view.Launchers[me].Machine
	before, join := l.view.Launchers[:me], l.join
	late := loss.And("this machine has found no other root, and stops so that the others can go on")
	return l.search(root.RegroupTime(l.door.Timing), late, func(ctx context.Context) (*meet.Way, error) { return l.door.Regroup(ctx, before, join) })
}

// lead holds the job's root, and follows it.
func (l *launcher) lead() protocol.Message {
	c, join := l.rootConfig(), l.join
	var timeline *timeline
	if l.Trace != "" {
		var err error
		timeline, err = openTimeline(l.Trace)
		switch {
		case err == nil:
			c.Timeline = timeline.Writer
		case c.Inherited == nil:
			join.Failure = protocol.Failedf("the trace cannot be written: %w", err)
		default:
			l.say("the trace cannot be written: %v", err)
		}
	}
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c.Started = func() {
		timeline.begin()
		switch {
		case c.Inherited != nil:
			go l.door.Summon(ctx, l.Team.Root)
		case l.Team.isFront():
			l.Team.Started()
		}
	}
	if l.door != nil {
		join.Launcher.ID, join.Launcher.Addresses = l.door.ID, l.door.Addresses()
		defer l.door.Serve(nil)
	}
	r := root.New(c)
	lastWord := l.follow(func(hear func(protocol.Message), _ func(error)) protocol.Line {
		r.Admit(join, protocol.Direct{Deliver: hear})
		if l.door != nil {
			l.door.Serve(r)
		}
		go r.Run()
		return protocol.Direct{Deliver: func(m protocol.Message) { r.Hear(join.Session, m) }}
	})
	finish, finished := lastWord.(protocol.Finish)
	finish.Failure = l.closeTimeline(timeline, finish.Failure)
	if finished {
		return finish
	}
	return lastWord
}

func (l *launcher) rootConfig() root.Config {
	c := root.Config{
		Shares: l.shares(), Program: l.Program, Recover: l.Recover, Restarts: l.Restarts, ReplayTries: l.ReplayTries,
		Timeout: l.Timeout, Patience: l.Patience, Grace: l.Grace, SaveTime: l.SaveTime, Lost: l.Lost,
		OneMachine: true, Inherited: l.view,
	}
	t := l.Team
	if t == nil {
		return c
	}
	c.Spread, c.OneMachine, c.Timing = true, l.door.Loopback(), l.door.Timing
	c.StartTimeout, c.Vacancy, c.Vacated = t.StartTimeout, t.StartTimeout, t.Vacated
	c.Launchers = t.Launchers
	c.Summonable = l.view == nil && t.Invite == nil && l.Recover.StartsAgain()
	// To a launcher that was out of touch, a job that has ended looks like one whose launchers have all crashed.
	doubts := l.doubts
	c.Gone = func(ctx context.Context, other protocol.Launcher) bool {
		return !doubts && l.door.Probe(ctx, other) == meet.Gone
	}
	if t.Complete { // only a spare that is slow to join can still come
		c.Vacancy = unreachableTime
	}
	if t.isFront() {
		c.Console = &root.Console{Stdout: l.stdout, Stderr: l.stderr, Input: l.input}
	}
	return c
}
