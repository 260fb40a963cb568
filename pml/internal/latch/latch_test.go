package latch

import (
	"runtime"
	"sync"
	"testing"
)

func TestOneHoldsItAtATime(t *testing.T) {
	const goroutines, rounds = 8, 20_000
	var (
		l     Latch
		count int
		all   sync.WaitGroup
	)
	for range goroutines {
		all.Go(func() {
			for round := range rounds {
				if !l.TryLock() {
					l.Lock()
				}
				before := count
				if round%64 == 0 {
					runtime.Gosched() // so that others come to sleep on it
				}
				count = before + 1
				l.Unlock()
			}
		})
	}
	all.Wait()
	if count != goroutines*rounds || l.Wanted() {
		t.Errorf("the count is %d, want %d; wanted: %v", count, goroutines*rounds, l.Wanted())
	}
}

// sleeper returns once a goroutine sleeps on the latch. That keeps it when it gets it.
func sleeper(l *Latch) (taken <-chan struct{}) {
	done := make(chan struct{})
	go func() {
		l.Lock()
		close(done)
	}()
	for !l.asleep.Load() {
		runtime.Gosched()
	}
	return done
}

func TestWaiterIsSeenAndGoesFirst(t *testing.T) {
	var l Latch
	l.Lock()
	taken := sleeper(&l)
	if !l.Wanted() {
		t.Error("the holder is not told of the waiter")
	}
	l.Unlock()
	if l.TryLock() {
		t.Fatal("a newcomer has overtaken the waiter")
	}
	<-taken
	if l.Wanted() {
		t.Error("it is still wanted")
	}
}

func TestWaiterThatIsNotWokenGetsItAllTheSame(t *testing.T) {
	var l Latch
	l.Lock()
	taken := sleeper(&l)
	release(&l.held)
	<-taken
	if l.TryLock() {
		t.Error("the waiter has returned without the latch")
	}
}
