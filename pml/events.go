package pml

import (
	"slices"

	"github.com/railyard-mpi/railyard/bml"
)

// eventBacklog is how many events wait for a subscriber.
const eventBacklog = 1024

type subscribers []chan bml.Event

// Subscribe returns a channel of the changes in the health of paths, rails and
// peers from now on. A subscriber that falls 1024 events behind loses the
// oldest. stop, or closing the engine, closes the channel.
func (e *Engine) Subscribe() (events <-chan bml.Event, stop func()) {
	e.lock()
	defer e.unlock()
	ch := make(chan bml.Event, eventBacklog)
	if e.closer.ended {
		close(ch)
	} else {
		e.subscribers = append(e.subscribers, ch)
	}
	return ch, func() {
		e.lock()
		defer e.unlock()
		if i := slices.Index(e.subscribers, ch); i >= 0 {
			e.subscribers = slices.Delete(e.subscribers, i, i+1)
			close(ch)
		}
	}
}

func (s subscribers) publish(event bml.Event) {
	for _, ch := range s {
		if len(ch) == cap(ch) {
			select {
			case <-ch:
			default:
			}
		}
		ch <- event // there is room, since only this goroutine sends
	}
}

func (s *subscribers) close() {
	for _, ch := range *s {
		close(ch)
	}
	*s = nil
}
