package object

import (
	"context"
	"sync"
)

// An interrupter lets the end of any context that is watched cancel the requests under way.
// The operations of a disk.FS take no context of their own, since a file system's cannot use one.
type interrupter struct {
	mu      sync.Mutex
	watched map[*context.Context]bool
	running map[*context.CancelCauseFunc]bool
}

func newInterrupter() *interrupter {
	return &interrupter{watched: make(map[*context.Context]bool), running: make(map[*context.CancelCauseFunc]bool)}
}

func (i *interrupter) watch(ctx context.Context) (stop func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.watched[&ctx] = true
	unhook := context.AfterFunc(ctx, func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		for cancel := range i.running {
			i.check(*cancel)
		}
	})
	return func() {
		unhook()
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.watched, &ctx)
	}
}

// check calls cancel if a watched context has ended. mu must be held.
func (i *interrupter) check(cancel context.CancelCauseFunc) {
	for ctx := range i.watched {
		if err := (*ctx).Err(); err != nil {
			cancel(err)
		}
	}
}

// during has cancel called if a watched context has ended, or ends before done is called.
func (i *interrupter) during(cancel context.CancelCauseFunc) (done func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.running[&cancel] = true
	i.check(cancel)
	return func() {
		i.mu.Lock()
		defer i.mu.Unlock()
		delete(i.running, &cancel)
	}
}
