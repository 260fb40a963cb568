package protocol

import (
	"syscall"
	"time"
)

// This file has what is said about one run: the time from starting all ranks until all have ended.

// A Birth says which of a rank's processes is meant.
type Birth struct {
	Rank        int
	Incarnation uint32
	// Tries counts the earlier ones, also those that were given the same incarnation.
	Tries int
}

// The root sends these. A Rank in them means the latest process of that rank.
type (
	// Plan begins a machine's part in a run. It is answered with Ready.
	Plan struct {
		is
		Machine int
		// The machine has Count of the job's Ranks, from First on.
		First, Count, Ranks int
		Secret              []byte
		History             History
		Traced              bool
		// OneMachine is true if all ranks share a loopback interface.
		OneMachine bool
		// Mapping tells programs that use PMI which ranks share a machine.
		Mapping string
		// Typed is true if the root's input, which it passes on, is a terminal.
		Typed bool
	}
	// Start starts processes, or with no Births the first of each rank. It is answered with Spawned.
	Start struct {
		is
		Births []Birth
	}
	// Fence has the answer to the ranks' cards, also for those that have yet to start.
	Fence struct {
		is
		Answer []byte
	}
	// Tell has notices for every rank that has had its answer.
	Tell struct {
		is
		Notices []byte
	}
	// Admit has the answer to the card of a replacement that has missed the fence.
	Admit struct {
		is
		Rank   int
		Answer []byte
	}
	// Heard answers Aborted.
	Heard struct {
		is
		Rank int
	}
	// Kill ends a rank that has been given up.
	Kill struct {
		is
		Rank int
	}
	// End sends a signal to all ranks but those in Spare, and starts no more. Whatever becomes of
	// them then is no failure of their own.
	End struct {
		is
		Signal syscall.Signal
		Spare  []int
		// SpareDeparting also spares the ranks that are on their way out, and asks for Departing.
		SpareDeparting bool
	}
	// Signal passes a signal on to every rank.
	Signal struct {
		is
		Signal syscall.Signal
	}
	// AskToStop sends SIGTERM, once, to each rank that will save for it, now or later.
	AskToStop struct{ is }
	// Question is answered with Answers.
	Question struct {
		is
		Number int
	}
	// Pulse is answered with Pulsed.
	Pulse struct{ is }
	// PMIRelease ends a barrier of PMI, with all that was put before it.
	PMIRelease struct {
		is
		Values map[string]string
	}
	// PMIBreak fails that barrier and all later ones.
	PMIBreak struct {
		is
		Reason string
	}
	// Release ends the run.
	Release struct{ is }
)

// A launcher sends these. For each process, all else comes before Exited, and Drained comes last.
type (
	// Ready says that what follows is about the latest Plan.
	Ready struct{ is }
	// Spawned lists the ranks of a Start that were not started, because of End or of Failure.
	Spawned struct {
		is
		Unstarted []int
		Failure   *Failure
	}
	// Cards has the cards of ranks. A launcher holds them back until each of its ranks has one.
	Cards struct {
		is
		Ranks []int
		Cards [][]byte
	}
	// Saving says whether any of the machine's ranks would answer SIGTERM by saving, and whether
	// all have done so at some time. It is sent when that changes.
	Saving struct {
		is
		Any, All bool
	}
	// Left says that a rank has closed its runtime.
	Left struct {
		is
		Rank int
	}
	// Aborted says that a rank wants the job ended. It waits for Heard.
	Aborted struct {
		is
		Rank, Code int
		Reason     string
		// Spared is true if the launcher had done nothing to end the rank.
		Spared bool
	}
	// GivenUp says that one rank has given up another, which may be alive.
	GivenUp struct {
		is
		By, Rank    int
		Incarnation uint32
		Reason      string
	}
	// Exited says how a process ended. Code is 0 if it succeeded.
	Exited struct {
		is
		Rank, Code int
		Reason     string
		// Erred is the error that its program has returned, if any.
		Erred  string
		Spared bool
		// Struck is true if it died of a signal that no peer's failure can cause.
		Struck bool
		// Futile is true if it held that starting the job again would be of no use.
		Futile bool
		// InputSpent is true if it has read more input than another process could be given.
		InputSpent bool
	}
	// Drained says that the output of a process is out.
	Drained struct {
		is
		Birth Birth
	}
	// Departing lists the ranks that End has spared, in the order in which they set off.
	Departing struct {
		is
		Ranks []int
	}
	// Answers has an entry for each of the machine's ranks that has been started.
	Answers struct {
		is
		Number int
		Ranks  []Answer
	}
	// Pulsed sums up the last two pulses of the machine's ranks.
	Pulsed struct {
		is
		// Moved is true if a message moved or an operation completed, Waiting if any rank that is
		// still in the job has answered, and Busy if any may have been working.
		Moved, Waiting, Busy bool
	}
	// Fed says that rank 0 has been given some input.
	Fed struct{ is }
	// UsesPMI says that a rank has spoken PMI.
	UsesPMI struct{ is }
	// PMIBarrier says that all the machine's ranks are at a barrier, and what they have put since the last.
	PMIBarrier struct {
		is
		Values map[string]string
	}
)

// An Answer is what a launcher has learnt of one rank for railyard status.
type Answer struct {
	Rank, PID int
	// Carded is true if the rank has sent its card, and Silent if it did not answer in time.
	Carded, Silent bool
	// Dump is what the rank said, if it has a runtime.
	Dump []byte
	// Delay and Active are as in status.Rank.
	Delay, Active time.Duration
}
