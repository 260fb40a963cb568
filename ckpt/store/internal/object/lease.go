package object

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// A lease is a lock that needs of the store only a write that fails if the object exists.
//
// The lock is a series of objects, KEY.00000001 and so on, and whoever made the highest holds it.
// The holder renews it by writing that object anew and then seeing that there is no higher one.
// It lets go by emptying the object. Another takes over by making the next object, if the
// highest is empty or if it has watched that stay the same for a whole term. It then looks once
// more, and backs off if the holder has written meanwhile.
//
// So of a holder that renews and a rival that takes over, at least one sees the other, and a renewal
// is good for a term from when it began. Each machine measures only spans of time, by its own clock.
type lease struct {
	bucket Bucket
	key    string
	term   time.Duration

	number   uint64
	turn     chan struct{} // whoever has filled it may renew
	record   record
	renewed  atomic.Time // when the last renewal that succeeded began
	troubled atomic.Bool // the last one has failed
	stop     context.CancelFunc
	stopped  chan struct{}
}

// A record is what a holder's object has in it.
type record struct {
	Holder  string        `json:"holder"` // for people
	Token   string        `json:"token"`
	Renewal uint64        `json:"renewal"`
	Term    time.Duration `json:"term"`
}

const (
	renewalsPerTerm = 5
	looksPerTerm    = 20
	maxRecord       = 4096
)

func newLease(b Bucket, key string, term time.Duration) *lease {
	host, _ := os.Hostname() // it is only for a message
	return &lease{
		bucket: b, key: key, term: term, turn: make(chan struct{}, 1),
		record: record{Holder: fmt.Sprintf("process %d on %.255s", os.Getpid(), host), Token: rand.Text(), Term: term},
	}
}

func (l *lease) keyOf(number uint64) string { return fmt.Sprintf("%s.%08d", l.key, number) }

// next returns bytes that the holder's object has never had.
func (l *lease) next() []byte {
	l.record.Renewal++
	data, _ := json.Marshal(l.record) // strings and numbers always encode
	return data
}

// numbers lists those of the lock's objects, rising.
func (l *lease) numbers(ctx context.Context) (numbers []uint64, _ error) {
	found, err := list(ctx, l.bucket, l.key+".", false)
	for _, o := range found {
		if n, err := strconv.ParseUint(strings.TrimPrefix(o.Key, l.key+"."), 10, 63); err == nil && o.Key == l.keyOf(n) {
			numbers = append(numbers, n)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// latest returns the highest number, or 0, and what its object holds.
func (l *lease) latest(ctx context.Context) (number uint64, data []byte, _ error) {
	numbers, err := l.numbers(ctx)
	if err != nil || len(numbers) == 0 {
		return 0, nil, err
	}
	number = slices.Max(numbers)
	data, err = fetch(ctx, l.bucket, l.keyOf(number), maxRecord)
	if errors.Is(err, fs.ErrNotExist) { // a rival has just removed it
		err = fault.ErrLocked
	}
	return number, data, err
}

// acquire takes the lock, and keeps it until Close. It fails with fault.ErrLocked as soon as
// it sees a holder alive.
func (l *lease) acquire(ctx context.Context) error {
	last, seen, err := l.latest(ctx)
	if err == nil && len(seen) > 0 {
		seen, err = l.outwait(ctx, last, seen)
	}
	if err != nil {
		return err
	}
	l.number = last + 1
	began := time.Now()
	if err := create(ctx, l.bucket, l.keyOf(l.number), l.next()); errors.Is(err, fs.ErrExist) {
		return fault.ErrLocked
	} else if err != nil {
		return err
	}
	older, err := l.confirm(ctx, seen)
	if err != nil {
		l.backOff()
		return err
	}
	l.renewed.Store(began)
	l.keepUp()
	for _, n := range older {
		_ = l.bucket.Delete(ctx, l.keyOf(n)) // it means nothing now, and the next holder tries again
	}
	return nil
}

// outwait watches a holder's object until it is emptied, or has stayed as it is for the
// holder's term. It returns what it last saw.
func (l *lease) outwait(ctx context.Context, number uint64, seen []byte) ([]byte, error) {
	var theirs record
	if json.Unmarshal(seen, &theirs) != nil || theirs.Term < minTime || theirs.Term > maxTime {
		theirs = record{Holder: "unknown", Term: l.term}
	}
	for start := time.Now(); time.Since(start) < theirs.Term; {
		if !pause(ctx, theirs.Term/looksPerTerm) {
			return nil, ctx.Err()
		}
		now, err := fetch(ctx, l.bucket, l.keyOf(number), maxRecord)
		switch {
		case errors.Is(err, fs.ErrNotExist): // a rival has taken over
			return nil, fault.ErrLocked
		case err != nil || len(now) == 0:
			return nil, err
		case !bytes.Equal(now, seen):
			return nil, fmt.Errorf("%w (%.300q)", fault.ErrLocked, theirs.Holder)
		}
	}
	return seen, nil
}

// confirm makes sure that the object which was just made gives the lock, and returns the
// numbers of those before it. seen is what the last of those held.
func (l *lease) confirm(ctx context.Context, seen []byte) (older []uint64, _ error) {
	switch err := l.bucket.Put(ctx, l.keyOf(l.number), bytes.NewReader(l.next()), PutOptions{IfAbsent: true}); {
	case err == nil:
		return nil, fault.Invalid("it ignores conditional writes (If-None-Match), so nothing could keep a second job out: use a newer release of the server, or another store")
	case !errors.Is(err, fs.ErrExist):
		return nil, err
	}
	if len(seen) > 0 {
		now, err := fetch(ctx, l.bucket, l.keyOf(l.number-1), maxRecord)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(now) > 0 && !bytes.Equal(now, seen) {
			return nil, fault.ErrLocked
		} else if err != nil {
			return nil, err
		}
	}
	return l.below(ctx)
}

// below returns the numbers of the older objects, and fails unless this lease's is the highest.
func (l *lease) below(ctx context.Context) ([]uint64, error) {
	numbers, err := l.numbers(ctx)
	at := slices.Index(numbers, l.number)
	switch {
	case err != nil:
		return nil, err
	case len(numbers) > 0 && slices.Max(numbers) > l.number:
		return nil, fmt.Errorf("%w, which has taken over the lock", fault.ErrLocked)
	case at < 0:
		return nil, errors.New("its listing lacks an object that has just been written")
	}
	return numbers[:at], nil
}

// backOff removes an object that did not give the lock, so that a live holder goes on.
func (l *lease) backOff() {
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	_ = l.bucket.Delete(ctx, l.keyOf(l.number)) // or else it runs out
}

// keepUp renews the lease in the background.
func (l *lease) keepUp() {
	ctx, stop := context.WithCancel(context.Background())
	l.stop, l.stopped = stop, make(chan struct{})
	go func() {
		defer close(l.stopped)
		interval := l.term / renewalsPerTerm
		for wait := interval; pause(ctx, wait); {
			began := time.Now()
			// A request on a connection that has died must not use up the term.
			try, cancel := context.WithTimeout(ctx, l.term/2)
			_ = l.renew(try, 0) // whoever needs the lease tries again, and hears why
			cancel()
			wait = interval - time.Since(began)
		}
	}()
}

// age returns how long ago the last renewal began. The monotonic clock stands still while a
// machine is suspended, and the wall clock can be set back, so it takes the greater.
func (l *lease) age() time.Duration {
	renewed := l.renewed.Load()
	return max(time.Since(renewed), time.Since(renewed.Round(0)))
}

// failing reports whether the store has stopped answering.
func (l *lease) failing() bool { return l.troubled.Load() }

// renew renews the lease, unless it is younger than fresh.
func (l *lease) renew(ctx context.Context, fresh time.Duration) error {
	if l.age() < fresh {
		return nil
	}
	select {
	case l.turn <- struct{}{}:
		defer func() { <-l.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.age() < fresh {
		return nil
	}
	if l.record.Token == "" {
		return errors.New("the lock has been given up")
	}
	began := time.Now()
	err := l.bucket.Put(ctx, l.keyOf(l.number), bytes.NewReader(l.next()), PutOptions{})
	if err == nil {
		_, err = l.below(ctx)
	}
	l.troubled.Store(err != nil && !errors.Is(err, fault.ErrLocked))
	if err == nil {
		l.renewed.Store(began)
	}
	return err
}

// cover runs a request while the lease is sure to be good, and cancels it if that ends.
func (l *lease) cover(ctx context.Context, request func(context.Context) error) error {
	if err := l.renew(ctx, l.term/2); err != nil {
		return err
	}
	// The margin is for clocks that run at different rates, and for a request on its way.
	left := func() time.Duration { return l.term*9/10 - l.age() }
	lapsed := fmt.Errorf("it is too slow for a lock that must be renewed within %v: raise lease in the URL", l.term)
	if left() <= 0 {
		return lapsed
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	go func() {
		for pause(ctx, left()) {
			if left() <= 0 {
				cancel(lapsed)
			}
		}
	}()
	err := request(ctx)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// Close lets go of the lock.
func (l *lease) Close() error {
	l.stop()
	<-l.stopped
	l.turn <- struct{}{}
	defer func() { <-l.turn }()
	l.record.Token = ""
	l.renewed.Store(time.Time{})
	ctx, cancel := context.WithTimeout(context.Background(), farewell)
	defer cancel()
	return l.bucket.Put(ctx, l.keyOf(l.number), bytes.NewReader(nil), PutOptions{})
}
