package link

import "time"

// Timing says how soon the two ends of a link give up on a connection, and on each other.
type Timing struct {
	// Beat is the time between two signs of life.
	Beat time.Duration
	// Stall is the silence after which a connection is closed, so that another can be tried.
	Stall time.Duration
	// Silence is the silence after which the link ends.
	Silence time.Duration
	// Margin is how long after that the other end is sure to have ended the link too. It may have
	// heard this end for a Stall longer, since a network can fail in one direction.
	Margin time.Duration
}

// minSilence keeps a short peer timeout from ending a job whose launcher has to wait for a processor.
const minSilence = 3 * time.Second

// TimingFor returns the timing of links that outlast as much silence as the ranks' rails do.
func TimingFor(peerTimeout time.Duration) Timing {
	t := Timing{Silence: max(peerTimeout, minSilence)}
	t.Beat = min(t.Silence/30, time.Second)
	t.Stall = max(3*t.Beat, time.Second)
	t.Margin = t.Stall + 3*t.Beat
	return t
}
