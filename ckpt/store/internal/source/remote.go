package source

import (
	"context"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
	"github.com/railyard-mpi/railyard/internal/encoding/cause"
	"github.com/railyard-mpi/railyard/internal/sched"
)

type verb uint8

const (
	verbStop verb = iota
	verbSurvey
	verbManifest
	verbRead
)

type request struct {
	Verb   verb
	Cache  int
	Name   format.Name
	File   string
	Offset int64
	Length int
}

// A reply to verbRead is followed by the bytes, unless it has a fault.
type reply struct {
	Fault    cause.Packed
	Holdings []site.Holding
	Manifest *format.Manifest
}

// Remote is a Volume on another node: one of the caches that a rank there serves.
// Calls on all the Remotes of a rank must not overlap.
type Remote struct {
	Group       team.Group
	Rank, Cache int
}

func (r Remote) ask(ctx context.Context, q request) (reply, error) {
	q.Cache = r.Cache
	if err := team.Tell(ctx, team.Team{Group: r.Group, Channel: team.Requests}, r.Rank, q); err != nil {
		return reply{}, err
	}
	a, _, err := team.Hear[reply](ctx, team.Team{Group: r.Group, Channel: team.Replies}, r.Rank)
	if err != nil {
		return a, err
	}
	return a, a.Fault.Unpack()
}

// Survey implements Volume.
func (r Remote) Survey(ctx context.Context) ([]site.Holding, error) {
	a, err := r.ask(ctx, request{Verb: verbSurvey})
	return a.Holdings, err
}

// Manifest implements Volume.
func (r Remote) Manifest(ctx context.Context, name format.Name) (*format.Manifest, error) {
	a, err := r.ask(ctx, request{Verb: verbManifest, Name: name})
	return a.Manifest, err
}

// ReadAt implements Volume.
func (r Remote) ReadAt(ctx context.Context, name format.Name, file string, p []byte, offset int64) error {
	if _, err := r.ask(ctx, request{Verb: verbRead, Name: name, File: file, Offset: offset, Length: len(p)}); err != nil {
		return err
	}
	return team.Team{Group: r.Group}.Fail(r.Group.Receive(team.Replies, r.Rank, p).Wait(ctx))
}

// Close implements Volume.
func (Remote) Close() {}

// HangUp has the rank's Answer close its files and return.
func (r Remote) HangUp(ctx context.Context) error {
	return team.Tell(ctx, team.Team{Group: r.Group, Channel: team.Requests}, r.Rank, request{Verb: verbStop})
}

// A Server answers the Remotes of other ranks in the background.
type Server struct {
	requests team.Team
	task     *team.Task
}

// Serve starts serving a node's caches.
func Serve(ctx context.Context, scheduler sched.Scheduler, g team.Group, caches []site.Site) *Server {
	s := &Server{requests: team.Team{Group: g, Channel: team.Requests}}
	s.task = team.Go(ctx, scheduler, s.requests, func(ctx context.Context) error { return Answer(ctx, g, caches) })
	return s
}

// Answer serves a node's caches until it is told to stop, or a transfer fails.
func Answer(ctx context.Context, g team.Group, caches []site.Site) error {
	volumes := make([]Local, len(caches))
	for i := range volumes {
		volumes[i].Site = caches[i]
		defer volumes[i].Close()
	}
	requests, replies := team.Team{Group: g, Channel: team.Requests}, team.Team{Group: g, Channel: team.Replies}
	var buf []byte
	for {
		q, asker, err := team.Hear[request](ctx, requests, team.Anyone)
		if err != nil || q.Verb == verbStop {
			return err
		}
		var a reply
		switch v := &volumes[q.Cache]; q.Verb {
		case verbSurvey:
			a.Holdings, err = v.Survey(ctx)
		case verbManifest:
			a.Manifest, err = v.Manifest(ctx, q.Name)
		default:
			if cap(buf) < q.Length {
				buf = make([]byte, q.Length)
			}
			err = v.ReadAt(ctx, q.Name, q.File, buf[:q.Length], q.Offset)
		}
		a.Fault = cause.Pack(err)
		if err = team.Tell(ctx, replies, asker, a); err == nil && q.Verb == verbRead && a.Fault == nil {
			err = replies.Fail(replies.Send(team.Replies, asker, buf[:q.Length]).Wait(ctx))
		}
		if err != nil {
			return err
		}
	}
}

// Stop ends the server, once no rank will ask anything more of it.
func (s *Server) Stop(ctx context.Context) error {
	if err := team.Tell(ctx, s.requests, s.requests.Rank(), request{Verb: verbStop}); err != nil {
		s.task.Stop(ctx)
		return err
	}
	return s.task.Wait(ctx)
}
