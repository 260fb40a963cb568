package bootstrap

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/railyard-mpi/railyard/internal/sched"
)

// A source is what differs between the ways of starting a job. Its calls come
// in order and with checked arguments, except that abort may overlap any.
type source interface {
	// exchange publishes this rank's card and waits for every other rank's.
	exchange(ctx context.Context, card []byte) error
	card(ctx context.Context, rank int) ([]byte, error)
	// Exactly one of abort and leave is called, once.
	abort(code int, reason string) error
	leave(ctx context.Context) error
}

// A stage is how far a rank has come.
type stage uint8

const (
	fresh stage = iota
	published
	fencing
	fenced
	ended
)

var errEnded = errors.New("bootstrap: this rank has closed or aborted")

// ordered makes a Bootstrap of a source, by holding its user to the order of
// calls and to the limits.
type ordered struct {
	job    Job
	source source

	mu    sync.Mutex
	stage stage
	own   []byte
}

func (o *ordered) Job() Job { return o.job }

// advance moves from one stage to another, or reports the misuse.
func (o *ordered) advance(from, to stage, misuse string) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch o.stage {
	case from:
		o.stage = to
		return nil
	case ended:
		return errEnded
	}
	return errors.New("bootstrap: " + misuse)
}

// end reports whether this call is the one that ends the rank's part.
func (o *ordered) end() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	was := o.stage
	o.stage = ended
	return was != ended
}

func (o *ordered) Put(_ context.Context, card []byte) error {
	if len(card) > MaxCard {
		return fmt.Errorf("bootstrap: the card has %d bytes; the limit is %d", len(card), MaxCard)
	}
	if err := o.advance(fresh, published, "Put may be called once"); err != nil {
		return err
	}
	o.own = bytes.Clone(card)
	return nil
}

func (o *ordered) Fence(ctx context.Context) error {
	if err := o.advance(published, fencing, "Fence may be called once, after Put"); err != nil {
		return err
	}
	if err := o.source.exchange(ctx, o.own); err != nil {
		return fmt.Errorf("the job could not start: %w", err)
	}
	return o.advance(fencing, fenced, "Fence may be called once")
}

func (o *ordered) Get(ctx context.Context, ranks []int) ([][]byte, error) {
	if err := o.advance(fenced, fenced, "Get needs a Fence that has succeeded"); err != nil {
		return nil, err
	}
	cards := make([][]byte, len(ranks))
	for i, rank := range ranks {
		if rank < 0 || rank >= o.job.Size {
			return nil, fmt.Errorf("bootstrap: there is no rank %d in a job of %d", rank, o.job.Size)
		}
		card, err := o.source.card(ctx, rank)
		if err != nil {
			return nil, fmt.Errorf("reading the card of rank %d: %w", rank, err)
		}
		cards[i] = card
	}
	return cards, nil
}

func (o *ordered) Abort(code int, reason string) error {
	if !o.end() {
		return nil
	}
	return o.source.abort(code, reason)
}

func (o *ordered) Close(ctx context.Context) error {
	if !o.end() {
		return nil
	}
	return o.source.leave(ctx)
}

// watched makes a Watcher of a source that posts notices.
type watched struct {
	ordered
	notices notices
}

// newWatched returns one whose source is yet to be set.
func newWatched(job Job, s sched.Scheduler) *watched {
	return &watched{ordered: ordered{job: job}, notices: notices{sched: s}}
}

func (w *watched) Watch(notify func(Notice)) { w.notices.watch(notify) }

// Abort does not wait for a call of the watcher, which may be its caller.
func (w *watched) Abort(code int, reason string) error {
	w.notices.stop()
	return w.ordered.Abort(code, reason)
}

func (w *watched) Close(ctx context.Context) error {
	w.notices.stop()
	if !w.end() {
		// A call of the watcher may outlast an Abort.
		_ = w.notices.settle(ctx) // only the first Close reports an error
		return nil
	}
	return errors.Join(w.source.leave(ctx), w.notices.settle(ctx))
}
