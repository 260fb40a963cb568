package root

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/launch/protocol"
)

// A site is one machine's part in a run.
type site struct {
	number, first, count int
	// member is the launcher that has had the Plan, or nil.
	member *member
	// starts counts the answers to Start that it owes, and departing is true if it owes that to End.
	starts    int
	departing bool
	saving    protocol.Saving
	pulse     *protocol.Pulsed // its last, or nil while it owes one
	// stopWaiting ends the limit on the wait for its next launcher.
	stopWaiting func()
}

// brief gives a machine's launcher its part.
func (j *run) brief(s *site) {
	s.member, s.saving, s.pulse = j.machines[s.number], protocol.Saving{}, &protocol.Pulsed{Busy: true}
	plan := j.plan
	plan.Machine, plan.First, plan.Count, plan.History = s.number, s.first, s.count, j.history
	s.member.unready++
	s.send(plan)
}

func (j *run) start(s *site, births []protocol.Birth) {
	s.starts++
	j.owed++
	s.send(protocol.Start{Births: births})
}

func (s *site) send(m protocol.Message) {
	if s.member != nil {
		s.member.send(m)
	}
}

func (j *run) ranksOf(s *site) []*rank { return j.ranks[s.first : s.first+s.count] }

// vacated hears that a machine's ranks have gone with their launcher, as how says.
func (j *run) vacated(machine int, how string) {
	s := j.sites[machine]
	if s.member == nil {
		return
	}
	s.member, s.saving.Any = nil, false
	j.owed -= s.starts
	s.starts = 0
	unwritten := false
	for _, r := range j.writing {
		if r.site == s {
			unwritten = true
			j.drained(r)
		}
	}
	// All are dead before any is judged, or the end of the run would take the rest for unstarted.
	lost := slices.DeleteFunc(slices.Clone(j.ranksOf(s)), func(r *rank) bool { return r.exited })
	for _, r := range lost {
		r.givenUp, r.lost = "", true
		j.ended(r, protocol.Exited{Code: 1, Reason: how, Spared: true, Struck: true})
	}
	if s.departing { // A peer has noticed first.
		s.departing = false
		j.owed--
		j.verdict.add(lost)
	}
	for _, r := range lost {
		j.mourn(r, how)
	}
	switch {
	case len(lost) == 0 && unwritten && j.ending == 0:
		j.failWith(protocol.Failedf("the last of the output %s", how))
	case len(lost) > 0 && j.ending == 0:
		j.say("%s; %s", describeLoss(lost), strings.Replace(lost[0].epilogue, "replacing it", "replacing each", min(len(lost)-1, 1)))
		if j.Recover == protocol.RecoverReplay {
			s.stopWaiting = j.limitWait(j.Vacancy)
		}
	case len(lost) > 0 && !j.verdict.blames(lost):
		j.say("%s", describeLoss(lost))
	}
	j.excuse(s)
}

// seated hears that a machine has a launcher again, and starts the replacements that wait for one.
func (j *run) seated(machine int) {
	s := j.sites[machine]
	s.stopWaiting()
	var births []protocol.Birth
	for _, r := range j.ranksOf(s) {
		if !r.exited {
			births = append(births, r.Birth)
		}
	}
	if births == nil {
		return
	}
	j.brief(s)
	if j.stopping {
		s.send(protocol.AskToStop{})
	}
	if j.fence.roster == nil && j.fence.answer != nil {
		s.send(protocol.Fence{Answer: j.fence.answer})
	}
	j.start(s, births)
}

// describeLoss names the ranks that have gone with one machine.
func describeLoss(lost []*rank) string {
	first, last := lost[0], lost[len(lost)-1]
	if first == last || first.failure == nil {
		return cmp.Or(first.failure, last.failure).Error()
	}
	return fmt.Sprintf("ranks %d-%d were %s", first.Rank, last.Rank, strings.TrimPrefix(last.failure.Reason, "was "))
}
