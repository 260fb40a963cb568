// Package contract holds the cases that try a transport's modules directly,
// with no stack above them.
//
// A case makes calls on a rig, which plays the stack. Whatever the case is about,
// the rig holds the modules to a model of the contract: which frames may and must
// arrive, which buffers are lent, which paths owe an answer and which may fail.
// So a failure cites the sentence that was broken, which may not be the case's own.
package contract

import (
	"slices"

	"github.com/railyard-mpi/railyard/conformance/internal/check"
)

// A Case checks a sentence of package btl's documentation.
type Case struct {
	// Name never changes.
	Name string
	// Cites is the sentence, word for word.
	Cites string

	traits traits
	run    func(*rig)
}

// Cases returns every case, in the order in which they run.
func Cases() []Case {
	return slices.Concat(openCases(), configCases(), peerCases(), strangerCases(), frameCases(), flowCases(), callCases(), wakeCases(),
		promiseCases(), failureCases(), memoryCases(), mappingCases(), closeCases(), pendingCases(), linkCases(), relayedCases(), exploringCases())
}

// traits say what a case needs to prove anything, and how it is run.
type traits uint16

const (
	frames traits = 1 << iota
	memory
	peers
	polled
	eventDriven
	// sockets marks a case that calls at the module's sockets.
	sockets
	// opening marks the case that fails, where others skip, if the transport
	// does not open.
	opening
	// anyRail marks a case that runs even on a rail that reaches no rank.
	anyRail
	// alsoAsleep has the case run again on a polled rail, which is then polled
	// only when it says that it has work.
	alsoAsleep
	// lengthy marks a case that may go on for many seconds. It runs once, on one rail.
	lengthy
)

// Lengthy reports whether the case may go on for many seconds.
func (c Case) Lengthy() bool { return c.traits&lengthy != 0 }

func (c Case) lacking(s Subject, rail Rail) string {
	needs := func(t traits) bool { return c.traits&t != 0 }
	switch {
	case needs(opening | anyRail):
	case rail.Span == Nobody:
		return "the rail reaches no rank"
	case needs(frames) && rail.Info.MaxPayload == 0:
		return "the rail carries no frames"
	case needs(memory) && !rail.Memory:
		return "the rail has no remote memory"
	case needs(peers) && rail.Span == OwnRank:
		return "the rail reaches only its own rank"
	case needs(polled) && !rail.Info.Polled:
		return "the rail is event-driven"
	case needs(eventDriven) && rail.Info.Polled:
		return "the rail is polled"
	case needs(sockets) && !s.Isolated:
		return "the transport's sockets can be told from others only in a process of its own"
	}
	return ""
}

// A Trial runs cases on one transport, one after another. It surveys the transport once.
type Trial struct {
	Subject
	benches []*bench // one for each rail
}

// Run runs a case on each rail of the transport. It is skipped if it is skipped on all of them.
func (trial *Trial) Run(t *check.T, c Case) {
	if trial.benches == nil {
		rails, err := Survey(t, trial.Subject)
		switch {
		case err != nil && c.traits&opening != 0:
			t.Fatalf("%v", err)
		case err != nil:
			t.Skipf("%v", err)
		}
		for i, rail := range rails {
			trial.benches = append(trial.benches, &bench{subject: trial.Subject, rail: i, Rail: rail})
		}
	}
	if c.traits&opening != 0 && !slices.ContainsFunc(trial.benches, func(b *bench) bool { return b.Span != Nobody }) {
		t.Fatalf("no rail reaches any rank: not its own, nor another on this node or elsewhere")
	}
	proved := false
	for _, b := range trial.benches {
		b.cites = c.Cites
		skipped := c.runOn(t, b, false)
		if c.traits&alsoAsleep != 0 && b.Info.Polled && skipped == "" && !t.Failed() {
			c.runOn(t, b, true)
		}
		if t.Failed() {
			if len(trial.benches) > 1 {
				t.Errorf("that was on rail %q", b.Info.Rail)
			}
			return
		}
		proved = proved || skipped == ""
		if proved && c.Lengthy() {
			break
		}
	}
	if proved {
		t.Unskip()
	}
}

// doubtfulRuns is how many runs in a row must raise the same doubt.
const doubtfulRuns = 3

// runOn runs the case on one rail. What took too long may be the machine's fault,
// so it fails the case only if it comes again in every run.
func (c Case) runOn(t *check.T, b *bench, asleep bool) (skipped string) {
	var lasting []doubt
	b.takeDoubts()
	for run := range doubtfulRuns {
		b.retrying.Store(run > 0)
		var r *rig
		skipped = t.Scope(func() {
			if why := c.lacking(b.subject, b.Rail); why != "" {
				t.Skipf("%s", why)
			}
			r = b.newRig(t)
			r.sleepy = asleep
			c.run(r)
		})
		if r == nil || t.Failed() || c.Lengthy() {
			return skipped
		}
		lasting = slices.DeleteFunc(b.takeDoubts(), func(d doubt) bool { return run > 0 && !slices.Contains(lasting, d) })
		if len(lasting) == 0 {
			return skipped
		}
	}
	t.Errorf("%s", b.cite(lasting[0].rule, lasting[0].what+", in each of several runs"))
	return ""
}
