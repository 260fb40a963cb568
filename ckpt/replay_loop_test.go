package ckpt_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A shape is a generated program. Every shape gives the right answer when all ranks restart.
type shape struct {
	Ranks int
	// Place is where in the loop it saves, and Trigger what makes it.
	Place, Trigger string
	// StopsByDue has rank 0 end the loop through Due, so that no other rank counts the rounds.
	StopsByDue bool
	// Talk is the messages of a round, and Store how the state is protected.
	Talk, Store string
	// Noise is protected state that has no part in the answer, and Breaks the promise that it breaks.
	Noise, Breaks string
	// Timed puts an elapsed time in with the state itself.
	Timed bool
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func shapeOf(random *rand.Rand) shape {
	s := shape{
		Ranks:   2 + random.IntN(2),
		Place:   pick(random, "top", "top", "bottom", "bottom", "between phases", "after a barrier", "after a halo", "a round after Due", "top and bottom"),
		Trigger: pick(random, "Due", "Due", "count", "Due or count", "distance"),
		Talk:    pick(random, "none", "none", "ring", "ring", "ring now and then", "barrier", "allreduce"),
		Store:   pick(random, "scalars", "struct", "pointers", "long slice", "map", "file", "copy"),
		Noise: pick(random, "", "", "", "", "duration before", "nanoseconds before", "seconds after",
			"time before Save", "whole seconds", "incarnations", "calls", "saves"),
		Breaks: pick(random, "", "", "", "", "", "", "clock in a message", "Bcast after Restore", "send after Restore", "two senders", "two receivers"),
	}
	s.Timed = random.IntN(6) == 0
	s.StopsByDue = s.Trigger != "count" && s.Place != "a round after Due" && random.IntN(2) == 0
	return s
}

// plain reports whether a death well after a checkpoint has to be replayed.
func (s shape) plain() bool {
	counts := s.Store == "scalars" || s.Store == "struct" || s.Store == "pointers"
	switch {
	case s.Breaks != "", s.Timed, s.Place == "top and bottom", s.Place == "after a barrier", s.Place == "after a halo", s.Store == "copy":
		return false
	case counts && (s.Trigger == "distance" || s.Talk == "ring now and then" && s.Place == "a round after Due"):
		return false // a number changes now and then, and Due cannot tell that it is current
	case s.Noise == "duration before":
		return counts && s.Trigger == "Due" && s.Place != "a round after Due"
	case s.Noise == "seconds after":
		return counts
	}
	return s.Noise == "" && (counts || s.Trigger != "count")
}

const rounds, roundsPerSave = 12, 4

// A ledger is the state of a generated program. Balance is what it has sent less what it has received.
type ledger struct{ Step, Phase, SavedAt, Sum, Balance, Elapsed int }

func (l *ledger) fields() []*int {
	return []*int{&l.Step, &l.Phase, &l.SavedAt, &l.Sum, &l.Balance, &l.Elapsed}
}

// A looper is one incarnation of a rank of a generated program.
type looper struct {
	*mortal
	shape
	ledger
	m *ckpt.Manager
	// publish copies the ledger to what is protected, if that is something else, and adopt copies it back.
	publish, adopt func()
	noise          struct {
		Duration    time.Duration
		Nanoseconds int64
		Seconds     float64
		Count       int
	}
	// reached is called before and after each part of a round.
	reached func(step int)
}

// check ends the job, as an error does under mpi.Main.
func (l *looper) check(errs ...error) {
	if err := errors.Join(errs...); err != nil {
		l.Tracef("aborts: %v", err)
		l.World.Abort(1)
	}
}

func (l *looper) protect() {
	l.publish, l.adopt = func() {}, func() {}
	through := func(at func(i int) int, set func(i, value int)) {
		l.publish = func() {
			for i, f := range l.fields() {
				set(i, *f)
			}
		}
		l.adopt = func() {
			for i, f := range l.fields() {
				*f = at(i)
			}
		}
	}
	switch l.Store {
	case "scalars":
		for i, f := range l.fields() {
			must(l.m.Protect(fmt.Sprint(i), f))
		}
	case "struct":
		must(l.m.Protect("ledger", &l.ledger))
	case "pointers":
		must(l.m.Protect("ledger", new(l.fields())))
	case "long slice", "copy":
		cells := make([]int, map[string]int{"long slice": 100, "copy": len(l.fields())}[l.Store])
		through(func(i int) int { return cells[i] }, func(i, value int) { cells[i] = value })
		must(l.m.Protect("ledger", &cells))
	case "map":
		cells := make(map[int]int)
		through(func(i int) int { return cells[i] }, func(i, value int) { cells[i] = value })
		must(l.m.Protect("ledger", &cells))
	case "file":
		must(l.m.ProtectFile("ledger", func(w io.Writer) error { return json.NewEncoder(w).Encode(l.ledger) },
			func(r io.Reader) error { return json.NewDecoder(r).Decode(&l.ledger) }))
	}
	l.publish()
	must(l.m.Protect("noise", &l.noise))
}

func (l *looper) run() error {
	var err error
	l.m, err = ckpt.Open(l.ctx, l.World, ckpt.Config{Dir: filepath.Join(l.dir, "durable")})
	l.check(err)
	l.protect()
	_, err = l.m.Restore(l.ctx)
	l.check(err)
	l.adopt()
	l.noise.Count += btoi(l.Noise == "incarnations")
	switch l.Breaks {
	case "Bcast after Restore":
		l.check(mpi.Bcast(l.ctx, l.World, []int{1}, 0))
	case "send after Restore":
		l.ring(0)
	}
	for l.round() {
	}
	totals := []int{l.Balance, btoi(l.Sum != rounds*(rounds+1)/2)}
	l.check(mpi.Allreduce(l.ctx, l.World, totals, totals, mpi.Sum), l.m.Close(l.ctx))
	if totals[0] != 0 || totals[1] != 0 {
		return fmt.Errorf("WRONG ANSWER: the balance is %d, and %d ranks have a wrong sum; this one has %+v", totals[0], totals[1], l.ledger)
	}
	return nil
}

// round reports whether there is to be another.
func (l *looper) round() bool {
	if l.Step == rounds && !l.StopsByDue {
		return false
	}
	switch l.Place {
	case "bottom":
		l.work()
		return l.offerSave()
	case "a round after Due":
		save, _ := l.ask()
		l.work()
		l.saveIf(save)
		return true
	case "top and bottom":
		if !l.offerSave() {
			return false
		}
		l.work()
		return l.offerSave()
	case "between phases":
		if l.Phase == 0 {
			l.talk()
			l.Phase = 1
		}
	case "after a barrier":
		l.check(l.World.Barrier(l.ctx))
	case "after a halo":
		l.ring(l.Step + 1)
	}
	if !l.offerSave() {
		return false
	}
	l.Phase = 0
	l.work()
	return true
}

func (l *looper) offerSave() (goOn bool) {
	save, stop := l.ask()
	if !stop {
		l.saveIf(save)
	}
	return !stop
}

func (l *looper) ask() (save, stop bool) {
	switch l.Noise {
	case "duration before":
		l.noise.Duration += time.Duration(1 + l.luck.IntN(1000))
	case "nanoseconds before":
		l.noise.Nanoseconds += 1 + l.luck.Int64N(1e9)
	case "whole seconds":
		l.noise.Count += l.luck.IntN(2)
	case "calls":
		l.noise.Count++
	}
	if l.Timed {
		l.Elapsed += 1 + l.luck.IntN(1e9)
	}
	if l.Store != "copy" {
		l.publish()
	}
	if l.Trigger == "count" {
		return false, false
	}
	if l.me == 0 && l.Trigger != "distance" && l.Step%roundsPerSave == 0 {
		l.m.RequestSave()
	}
	if l.me == 0 && l.StopsByDue && l.Step == rounds {
		l.m.RequestStop()
	}
	save, stop, err := l.m.Due(l.ctx)
	l.check(err)
	l.reached(l.Step)
	return save, stop
}

func (l *looper) saveIf(due bool) {
	switch counted := l.Step%roundsPerSave == 0; l.Trigger {
	case "count":
		due = counted
	case "Due or count":
		due = due || counted
	case "distance":
		due = due || l.Step-l.SavedAt >= roundsPerSave
	}
	if !due {
		return
	}
	if l.Noise == "time before Save" {
		l.noise.Duration += time.Duration(1 + l.luck.IntN(1000))
	}
	l.noise.Count += btoi(l.Noise == "saves")
	if l.Trigger == "distance" {
		l.SavedAt = l.Step
	}
	l.publish()
	l.check(l.m.Save(l.ctx))
	l.reached(l.Step)
}

func (l *looper) work() {
	l.reached(l.Step)
	l.dawdle()
	l.talk()
	l.Step++
	l.Sum += l.Step
	if l.Noise == "seconds after" {
		l.noise.Seconds += 1 + l.luck.Float64()
	}
	l.reached(l.Step)
}

func (l *looper) talk() {
	word := 1 + l.Step*100 + l.me
	switch l.Breaks {
	case "clock in a message":
		word += l.luck.IntN(3) * 10
	case "two senders", "two receivers":
		l.race(word)
	}
	switch {
	case l.Talk == "ring", l.Talk == "ring now and then" && l.Step%3 == 1:
		l.Balance += (l.Step + 1) * (word - l.ring(word))
	case l.Talk == "barrier":
		l.check(l.World.Barrier(l.ctx))
	case l.Talk == "allreduce":
		sum := []int{word}
		l.check(mpi.Allreduce(l.ctx, l.World, sum, sum, mpi.Sum))
		l.Balance += (l.Step + 1) * (word*l.Ranks - sum[0])
	}
}

// ring passes a word on, and returns the one that comes.
func (l *looper) ring(word int) int {
	words := []int{word}
	_, err := mpi.SendrecvReplace(l.ctx, l.World, words, l.next, 0, l.previous, 0)
	l.check(err)
	return words[0]
}

// race has two goroutines send to one peer, or receive from one and answer it.
func (l *looper) race(word int) {
	const tag = 1
	both := func(f func(i int)) {
		wait := l.Go(func() error { l.dawdle(); f(0); return nil })
		l.dawdle()
		f(1)
		wait()
	}
	inTurn := func(f func(i int)) { f(0); f(1) }
	senders, receivers := both, inTurn
	if l.Breaks == "two receivers" {
		senders, receivers = inTurn, both
	}
	senders(func(i int) { l.check(mpi.Bsend(l.ctx, l.World, []int{word + i*50}, l.next, tag)) })
	var got [2]int
	receivers(func(i int) {
		_, err := mpi.Recv(l.ctx, l.World, got[i:i+1], l.previous, tag)
		l.check(err)
	})
	l.Balance += 2*word + 50 - got[0] - got[1]
	l.Balance += got[0] - l.ring(got[0])
}

// suffer runs the shape with some deaths, and again if it falls back. It returns why it did.
func (s shape) suffer(p *plague, random *rand.Rand) (fellBack string, _ error) {
	victim, fatalStep, incarnations := random.IntN(s.Ranks), 1+random.IntN(rounds), uint32(1+random.IntN(4)/3)
	// A calm death comes when a round has followed the checkpoint, and all have what it sent.
	calm := s.plain() && random.IntN(2) == 0
	if calm {
		// Without Due, it takes two checkpoints to show which counters a round advances.
		fatalStep, incarnations = roundsPerSave*max(1+random.IntN(2), 2*btoi(s.Trigger == "count"))+3, 1
	}
	live := func(mortals uint32) (sim.Result, error) {
		defer p.unlock()
		cfg := sim.Config{Seed: p.seed, Ranks: s.Ranks, Calm: true, Replay: true, Options: []mpi.Option{mpi.WithReplayDir(p.dir)}}
		return sim.Run(cfg, func(ctx context.Context, r *sim.Rank) error {
			l := &looper{mortal: p.mortal(ctx, r), shape: s}
			doomed := l.me == victim && r.Incarnation() < mortals
			if !l.first() {
				p.unlock()
			}
			l.reached = func(step int) {
				switch {
				case !doomed || step < fatalStep:
				case calm:
					l.dies(victim)
				case l.luck.IntN(3) == 0:
					doomed = false
					r.Kill(l.luck.IntN(2)*l.luck.IntN(20), sim.WithProof)
				}
			}
			return l.run()
		})
	}
	result, err := live(incarnations)
	switch {
	case err != nil || result.FellBack == "":
		return "", err
	case len(result.Killed) == 0 || calm:
		return "", fmt.Errorf("after the deaths %v it fell back: %s", result.Killed, result.FellBack)
	}
	again, err := live(0)
	if err == nil && again.FellBack != "" {
		err = errors.New(again.FellBack)
	}
	if err != nil {
		return "", fmt.Errorf("after falling back (%s): %w", result.FellBack, err)
	}
	return result.FellBack, nil
}

func TestLoopsOfEveryShapeEndRightOrFallBack(t *testing.T) {
	t.Parallel()
	var (
		mu      sync.Mutex
		endings = make(map[string]int)
		root    = memoryDir(t)
	)
	sim.Seeds(t, 400, func(seed uint64) error {
		p, random := &plague{seed: seed, dir: filepath.Join(root, fmt.Sprint(seed))}, rand.New(rand.NewPCG(seed, 3))
		defer os.RemoveAll(p.dir)
		must(os.Mkdir(p.dir, 0o700))
		s := shapeOf(random)
		why, err := s.suffer(p, random)
		if err != nil {
			return fmt.Errorf("%+v: %w", s, err)
		}
		mu.Lock()
		defer mu.Unlock()
		endings[fmt.Sprintf("plain: %v, fell back: %v", s.plain(), why != "")]++
		return nil
	})
	for _, ending := range slices.Sorted(maps.Keys(endings)) {
		t.Logf("%5d %s", endings[ending], ending)
	}
}
