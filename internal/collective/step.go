package collective

import (
	"errors"

	"github.com/railyard-mpi/railyard/internal/bulk"
	"github.com/railyard-mpi/railyard/internal/collective/schedule"
	"github.com/railyard-mpi/railyard/internal/plumbing/drive"
)

// stepBudget is about how many bytes a run works through before it lets the engine do other things.
const stepBudget = 1 << 20

// step carries out the run's schedule, and reports whether it has come to the end.
func (r *run) step(earlier []*run) (finished bool) {
	g, steps := r.g, r.plan.Steps
	for budget := stepBudget; r.next < len(steps); {
		s := &steps[r.next]
		if len(earlier) > 0 && !hasTurn(s, earlier) {
			return false
		}
		switch s.Action {
		case schedule.Send:
			signature := r.signatureOf(s.A)
			r.messages[s.Index] = message{g.port.Send(r.memory(s.A), signature, int(s.Peer), r.tag), true, int(s.Peer), outgoing, signature}
		case schedule.RecvPost:
			if r.fetchInto(s) {
				break
			}
			fallthrough
		case schedule.Recv:
			signature := r.signatureOf(s.Dst)
			r.messages[s.Index] = message{g.port.Recv(r.memory(s.Dst), signature, int(s.Peer)), true, int(s.Peer), s.Dst.Length, signature}
		case schedule.Wait:
			if !r.wait(&r.messages[s.Index]) {
				return false
			}
		case schedule.Copy:
			switch dst, src := r.memory(s.Dst), r.memory(s.A); {
			case s.Dst.Space == schedule.Slot && s.Dst.Length >= bulk.MinSize:
				g.copier.Copy(dst, src)
			case len(src) > 0 && &dst[0] != &src[0]: // a block that is in its place is not written
				copy(dst, src)
			}
			budget -= s.Dst.Length
		case schedule.Reduce:
			budget -= s.Dst.Length
			if r.element.Kernel != nil {
				r.element.Kernel(r.memory(s.Dst), r.memory(s.A), r.memory(s.B))
				break
			}
			if r.place == callLater {
				return false
			}
			r.next++
			r.unlocked(r.combineStep, nil)
			if r.calling || r.err != nil {
				return false
			}
			continue
		case schedule.Reserve:
			if !r.reserve(s) {
				return false
			}
		case schedule.Publish:
			g.board.Publish(int(s.Index), uint32(r.tag), r.element.Signature)
		case schedule.Take:
			if !r.take(s) {
				return false
			}
		case schedule.Release:
			g.release(int(s.Index))
		}
		r.next++
		if r.err != nil || budget < 0 && r.next < len(steps) {
			return false
		}
	}
	return true
}

// hasTurn reports whether no earlier run has yet to use the link of a step.
func hasTurn(s *schedule.Step, earlier []*run) bool {
	link, uses := s.Link()
	for _, r := range earlier {
		if uses && r.plan.Needs(link, r.pending()) {
			return false
		}
	}
	return true
}

// pending returns the first step that is not known to be over.
func (r *run) pending() int {
	if r.calling {
		return r.next - 1
	}
	return r.next
}

// wait reports whether a message is over.
func (r *run) wait(m *message) bool {
	if r.atGap {
		return false
	}
	status, over, err := r.g.port.Outcome(m.request)
	if !over {
		return false
	}
	m.open = false
	if err != nil && errors.Is(err, drive.ErrGap) {
		r.atGap = true
		return false
	}
	if m.want != outgoing {
		err = r.check(status, err, m)
	}
	if err != nil {
		r.fail(err)
	}
	return true
}
