// Package stack holds the cases that try the whole stack, through package mpi,
// on top of a transport.
package stack

import (
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/contract"
)

// A Setup is one way of running a job.
type Setup struct {
	// Name never changes.
	Name string
	// Threads, if not 0, makes each rank a process, with that GOMAXPROCS.
	Threads int
	// Small forces every protocol's threshold down.
	Small bool
	// Faults is the value of RAILYARD_FAULTS.
	Faults string
	// TwoRails opens the transport twice.
	TwoRails bool
}

// Setups returns every setup, in the order in which they run.
func Setups() []Setup {
	const (
		faults  = "drop=0.01,dup=0.01,reorder=0.01,corrupt=0.01,error=0.0005,lag=1ms,seed=7"
		reorder = "reorder=0.1,delay=0.05,lag=1ms,seed=11"
	)
	return []Setup{
		{Name: "local"},
		{Name: "local-small", Small: true},
		{Name: "local-faults", Small: true, Faults: faults},
		{Name: "local-rails", Small: true, Faults: reorder, TwoRails: true},
		{Name: "processes", Threads: 2},
		{Name: "processes-small", Threads: 1, Small: true},
		{Name: "processes-faults", Threads: 1, Faults: faults},
		{Name: "processes-rails", Threads: 2, Faults: reorder, TwoRails: true},
	}
}

// A Case checks one promise of the stack.
type Case struct {
	// Name never changes.
	Name string
	// Cites is the promise, word for word from docs/transport-contract.md.
	Cites string

	traits traits
	run    func(*player)
}

type traits uint16

const (
	peers        traits = 1 << iota // each role must be a rank of its own
	small                           // only where the limits are small
	twoRails                        // only on two rails
	long                            // needs much time and memory
	ends                            // the job cannot go on afterwards
	kills                           // the victim dies
	unnoticed                       // the launcher's notices are withheld
	wraps                           // the job's counters start just below their wrap
	tidy                            // the job must leave no temporary file
	remoteMemory                    // only with remote memory, and in the plain setups
)

// Cases returns the cases of a setup, in the order in which they run.
func Cases(s Setup) []Case {
	all := slices.Concat(matchingCases(), sizeCases(), modeCases(), requestCases(), loadCases(), scavengerCases(), windowCases(), checkpointCases(), railCases(), deathCases())
	return slices.DeleteFunc(all, func(c Case) bool {
		return c.is(small) && !s.Small || c.is(twoRails) && !s.TwoRails || c.is(kills) && s.Threads == 0 ||
			c.is(long|tidy|remoteMemory) && (s.Small || s.Faults != "")
	})
}

func (c Case) is(t traits) bool { return c.traits&t != 0 }

// Long reports whether the case needs minutes, and 12 GiB of memory.
func (c Case) Long() bool { return c.is(long) }

// Alone reports whether the case needs a job of its own.
func (c Case) Alone() bool { return c.is(ends | kills | long | wraps) }

// Kills reports whether rank [Victim] dies in the case.
func (c Case) Kills() bool { return c.is(kills) }

// Tidy reports whether the case fails if its job leaves a temporary file.
func (c Case) Tidy() bool { return c.is(tidy) }

// Lacking returns why the case proves nothing on these rails, or "".
func (c Case) Lacking(s Setup, rails []contract.Rail) string {
	switch rail := best(rails); {
	case rail.Span == contract.Nobody:
		return "the transport reaches no rank"
	case s.Faults != "" && rail.Span == contract.OwnRank:
		return "faults are not injected between a rank and itself"
	case s.Faults != "" && rail.Info.MaxPayload == 0:
		return "faults are injected into frames, and the transport carries no frames"
	case c.is(peers|kills) && rail.Span == contract.OwnRank:
		return "the transport reaches only its own rank"
	case c.is(remoteMemory) && !rail.Memory:
		return "the transport has no remote memory"
	case c.is(unnoticed) && !rail.Info.SharesMemory:
		return "the transport does not share memory, so it need not prove a death"
	}
	return ""
}

// Ranks returns the size of a job on these rails.
func Ranks(rails []contract.Rail) int {
	if best(rails).Span == contract.OwnRank {
		return 1
	}
	return roles
}

// best returns the rail that the stack will prefer.
func best(rails []contract.Rail) contract.Rail {
	return slices.MinFunc(rails, func(a, b contract.Rail) int {
		if a.Span != b.Span {
			return int(a.Span) - int(b.Span)
		}
		return b.Info.Priority - a.Info.Priority
	})
}
