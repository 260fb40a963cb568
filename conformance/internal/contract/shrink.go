package contract

import "slices"

// shrunk returns the script made shorter and simpler, for as long as it fails.
func (s script) shrunk(fails func(script) bool) script {
	// keep takes a changed script in place of s, if it fails too.
	keep := func(change func(*script)) {
		simpler := s
		simpler.steps = slices.Clone(s.steps)
		change(&simpler)
		if fails(simpler) {
			s = simpler
		}
	}
	leaveOut := func(run int) {
		for end := len(s.steps); end > 0; end -= run {
			keep(func(s *script) { s.steps = slices.Delete(s.steps, max(0, end-run), end) })
		}
	}
	for run := len(s.steps) / 2; run > 0; run /= 2 {
		leaveOut(run)
	}
	if s.asleep {
		keep(func(s *script) { s.asleep = false })
	}
	if s.size != jobSize {
		keep(func(s *script) { s.size, s.ranks = jobSize, []int{0, 1, 2, 3} })
	}
	for i, old := range s.steps {
		if plain := old.plain(); plain != old {
			keep(func(s *script) { s.steps[i] = plain })
		}
	}
	leaveOut(1)
	return s
}

// plain returns the simplest step that may do what s was needed for.
func (s step) plain() step {
	switch s.act {
	case actSend, actHoldForAll:
		s.count, s.size, s.bulk = 1, 1, false
	case actFill, actBreak, actSettle: // the time that it takes may be all that matters
		s.act = actRun
	}
	return s
}
