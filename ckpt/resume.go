package ckpt

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/settings"
)

// Resume says which checkpoint Restore brings back.
//
// Until the job has saved, each chooses among those of [Config.From], if that is set.
//
// ResumeNever and [ResumeFrom] say where a job begins. When railyard run or Slurm starts
// that job again, it goes on from the last checkpoint that it has saved itself, if any.
type Resume string

// The choices besides [ResumeFrom].
const (
	// ResumeAuto is the last one saved, which must be this computation's, or else none.
	ResumeAuto Resume = "auto"
	// ResumeAny is the last one saved, whatever its identity.
	ResumeAny Resume = "any"
	// ResumeMust is ResumeAuto, but having none is store.ErrNoCheckpoint.
	ResumeMust Resume = "must"
	// ResumeNever starts afresh. The earlier checkpoints go as new ones take their places.
	ResumeNever Resume = "never"
)

// ResumeFrom is the checkpoint with a number, as railyard ckpt ls shows them.
func ResumeFrom(id uint64) Resume { return Resume(strconv.FormatUint(id, 10)) }

var resumeVariable = settings.Variable(settings.CkptResume)

// openChosen opens the checkpoint that the job is to restore, or returns nil if it starts afresh.
func (m *Manager) openChosen(ctx context.Context) (*store.Checkpoint, error) {
	resume := m.cfg.Resume
	id, _ := strconv.ParseUint(string(resume), 10, 64)
	if (id != 0 || resume == ResumeNever) && (m.saved || m.launch.continues(m.store.LastLaunch())) {
		resume, id = ResumeAuto, store.Newest
	}
	if resume == ResumeNever {
		if m.cfg.From != "" {
			m.warnOnce(fmt.Sprintf("%s has no effect: %s is %s", settings.Variable(settings.CkptFrom), resumeVariable, resume))
		}
		return nil, nil
	}
	c, err := m.store.RestoreID(ctx, id)
	switch {
	case !errors.Is(err, store.ErrNoCheckpoint):
		return c, err
	case resume == ResumeMust:
		return nil, fmt.Errorf("%w, and %s is %s", err, resumeVariable, resume)
	}
	return nil, nil
}

// checkIdentity refuses the journal of another computation. Where either side has no
// identity, nothing says that they differ.
func (m *Manager) checkIdentity(j *journal) error {
	was, is := j.Identity, m.cfg.Identity
	if was == is || was == "" || is == "" || m.cfg.Resume == ResumeAny {
		return nil
	}
	was, is = nearDifference(was, is)
	remedy := "give this run a directory of its own, or set"
	if m.cfg.From != "" { // it has one
		remedy = "set"
	}
	return mismatchf("it was saved by a run with %s, and this one has %s: %s %s to any to go on from it, or to never to start afresh",
		was, is, remedy, resumeVariable)
}

// nearDifference shortens two texts to what lies around the first place where they differ.
func nearDifference(a, b string) (string, string) {
	const around = 150
	at := 0
	for at < len(a) && at < len(b) && a[at] == b[at] {
		at++
	}
	shorten := func(text string) string {
		if end := at + around; end < len(text) {
			text = text[:end] + "..."
		}
		if at > around {
			text = "..." + text[at-around:]
		}
		return strings.ToValidUTF8(text, "")
	}
	return shorten(a), shorten(b)
}

// announce says that the job goes on from a checkpoint. It is logged at the default level,
// since a user who did not expect it needs to know.
func (m *Manager) announce(c *store.Checkpoint) {
	age := max(time.Since(c.Time), 0).Round(time.Second)
	m.warnOnce("restored a checkpoint", "checkpoint", c.ID, "age", age, "dir", c.Dir)
}
