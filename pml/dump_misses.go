package pml

import "fmt"

// A NearMiss is a receive or a probe that waits, and a waiting message that it would
// take but for one thing. It may be a mistake, or the message's turn may be yet to come.
type NearMiss struct {
	Receive, Message Pending
	// Differs is "tag", "communicator" or "source".
	Differs string
}

// String describes the near miss in one line.
func (m NearMiss) String() string {
	m.Receive.Waited = 0
	return fmt.Sprintf("the %v would take the %v but for its %s", m.Receive, m.Message, m.Differs)
}

// A listed is an entry of a snapshot with its communicator, whose name may be
// another's too.
type listed struct {
	Pending
	comm *Comm
	// matching is true for a message or a posted receive of the program's own.
	matching bool
}

// differences are in the order of how likely each is to be a mistake: messages from
// other sources wait in many a sound program.
var differences = [...]string{"tag", "communicator", "source"}

// nearMisses finds at most one for each receive.
func nearMisses(receives, messages []listed) (misses []NearMiss) {
	for _, r := range receives {
		best, nearest := len(differences), Pending{}
		for _, m := range messages {
			if d := r.difference(&m); d < best {
				best, nearest = d, m.Pending
			}
		}
		if best < len(differences) {
			misses = append(misses, NearMiss{r.Pending, nearest, differences[best]})
		}
	}
	return misses
}

// difference returns the index in differences of all that keeps a receive from a
// message, or their number if that is not one thing.
func (r *listed) difference(m *listed) int {
	tag, comm, source := r.Tag == AnyTag || r.Tag == m.Tag, r.comm == m.comm, r.Peer == AnySource || r.WorldRank == m.WorldRank
	switch {
	case !r.matching || !m.matching:
	case !tag && comm && source:
		return 0
	case tag && !comm && source:
		return 1
	case tag && comm && !source:
		return 2
	}
	return len(differences)
}
