// Package opstate is the state machine of an operation: a send, a receive, a probe, a one-sided
// access or a task.
//
// Invariant: an operation moves only by the named transitions, each of which starts from the
// states that are listed with it. A build with the tag opcheck panics on any other. The usual
// ways through are:
//
//	send     Idle → Queued → (Streaming or Announced) → (Ending) → Done → Idle
//	receive  Idle → (Posted) → (Assembling or Pulling) → (Ending) → Done → Idle
//	access   Idle → Accessing → (Ending) → Done → Idle
package opstate

import "fmt"

// A State is where an operation stands.
type State uint8

// The states.
const (
	// Idle is an operation that is spare, or has yet to begin.
	Idle State = iota

	Queued    // a send in the backlog, not yet numbered
	Streaming // a pipelined send at the head of the backlog, partly sent
	Announced // a send that package transfer is seeing through

	Posted     // a receive or a probe that waits for a message
	Assembling // a receive whose pipelined message is partly here
	Pulling    // a receive that package transfer is seeing through
	Claimed    // a message that a matched probe has reported

	Accessing // a one-sided access that package rma is seeing through
	Running   // a task, a detach, or Close

	Gated     // it was started during a cut, and has not begun
	Absorbing // a receive whose message lies with the cut, or is being pulled for one
	Frozen    // a receive that is done, but is not reported during a cut

	Logged    // a send that waits for the carrier of its copy in the log
	Suspended // a receive whose message a dead peer's replacement will finish

	Ending // its outcome is known, but a module still has its buffer
	Done   // it waits to be reported
)

// String returns the state's name.
func (s State) String() string {
	return [...]string{
		"idle", "queued", "streaming", "announced", "posted", "assembling", "pulling", "claimed", "accessing", "running",
		"gated", "absorbing", "frozen", "logged", "suspended", "ending", "done",
	}[s]
}

// A set has a bit for each of some states.
type set uint32

const (
	// starting is an operation that has yet to begin.
	starting set = 1<<Idle | 1<<Gated
	// matching is a receive that may meet its message. A matched probe is Done or Claimed until it becomes one.
	matching set = starting | 1<<Posted | 1<<Suspended | 1<<Done | 1<<Claimed
	// unfinished is an operation whose outcome is not known.
	unfinished set = (1<<Ending - 1) &^ (1 << Frozen)
)

// A Machine is one operation's state. The zero Machine is Idle.
type Machine struct{ state State }

// State returns where the operation stands.
func (m *Machine) State() State { return m.state }

// Is reports whether it stands in the given state.
func (m *Machine) Is(s State) bool { return m.state == s }

// move returns the state to go to, having checked the present one.
func (m *Machine) move(from set, to State) State {
	if checked && from&(1<<m.state) == 0 {
		panic(fmt.Sprintf("an operation that is %v cannot become %v", m.state, to))
	}
	return to
}

// Queue begins a send.
func (m *Machine) Queue() { m.state = m.move(starting, Queued) }

// Stream follows the first frame of a pipelined send.
func (m *Machine) Stream() { m.state = m.move(1<<Queued, Streaming) }

// Announce follows a send's announcement.
func (m *Machine) Announce() { m.state = m.move(1<<Queued, Announced) }

// Post has a receive or a probe wait for its message, perhaps once more.
func (m *Machine) Post() { m.state = m.move(starting|1<<Posted, Posted) }

// Assemble has a receive take the rest of a pipelined message.
func (m *Machine) Assemble() { m.state = m.move(matching, Assembling) }

// Pull has a receive take an announced message.
func (m *Machine) Pull() { m.state = m.move(matching, Pulling) }

// Claim follows the report of a matched probe.
func (m *Machine) Claim() { m.state = m.move(1<<Done, Claimed) }

// Access begins a one-sided access.
func (m *Machine) Access() { m.state = m.move(starting, Accessing) }

// Run begins a task, a detach or Close.
func (m *Machine) Run() { m.state = m.move(1<<Idle, Running) }

// Gate holds back an operation until a cut is over.
func (m *Machine) Gate() { m.state = m.move(1<<Idle, Gated) }

// Absorb has a receive take a message that a cut has pulled.
func (m *Machine) Absorb() { m.state = m.move(matching, Absorbing) }

// Freeze holds back a receive's report until a cut is over.
func (m *Machine) Freeze() { m.state = m.move(1<<Done, Frozen) }

// Log begins a send under replay.
func (m *Machine) Log() { m.state = m.move(starting, Logged) }

// Suspend has a receive wait for its message to be sent again.
func (m *Machine) Suspend() { m.state = m.move(matching|1<<Assembling|1<<Pulling, Suspended) }

// End follows the outcome of an operation whose buffer is lent.
func (m *Machine) End() { m.state = m.move(unfinished, Ending) }

// Complete lets an operation be reported. A matched probe completes a second time, as a receive.
func (m *Machine) Complete() { m.state = m.move(unfinished|1<<Ending|1<<Frozen|1<<Done, Done) }

// Release makes an operation spare. That follows its report, unless no program ever saw it.
func (m *Machine) Release() { m.state = m.move(starting|1<<Done|1<<Posted|1<<Announced, Idle) }
