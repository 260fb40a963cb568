package ckpt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"regexp"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/internal/output"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/wholefile"
	"github.com/railyard-mpi/railyard/mpi"
)

// This file takes the outputs back to a checkpoint. Each rank first plans what to do with its
// files, and no file changes until all the rest of the checkpoint has been restored on every rank.

// A savedOutput is a record, with the rank in whose files it was found.
type savedOutput struct {
	Holder int
	Record outputRecord
}

// A rollback is what Restore is going to do with one output.
type rollback struct {
	*outputFile
	plan *output.Plan // nil if it starts afresh
}

// An outputClaim is what a rank tells the others of an output that it has declared.
type outputClaim struct{ Name, Path string }

// claimOutputs is collective. It fails unless every output of the job has a file to itself, and
// returns the paths of those files.
func (m *Manager) claimOutputs(ctx context.Context) (map[string]bool, error) {
	s := &m.outputs
	anywhere, err := mpi.AllreduceOne(ctx, m.own, len(s.own) > 0, mpi.Or)
	if err != nil || !anywhere {
		return nil, err
	}
	s.anywhere = true
	var mine []outputClaim
	for _, o := range s.own {
		mine = append(mine, outputClaim{o.Name, o.file.Path})
	}
	all, err := mpi.AllgatherValues(ctx, m.own, mine)
	if err != nil {
		return nil, err
	}
	claimed := make(map[string]bool)
	for rank, claims := range all {
		for _, c := range claims {
			if claimed[c.Path] {
				return nil, invalidf("the output %.100q of rank %d is the file %q, which a lower rank writes too: "+
					"declare it on one rank, or put the rank in its path", c.Name, rank, c.Path)
			}
			claimed[c.Path] = true
		}
	}
	for _, o := range s.own {
		err = cmp.Or(err, m.checkUnused(o))
	}
	return claimed, agree(ctx, m.own, err)
}

// startOutputs is Restore's work where there is no checkpoint. It is collective unless alone is set.
func (m *Manager) startOutputs(ctx context.Context, alone bool) (err error) {
	if !alone {
		if _, err := m.claimOutputs(ctx); err != nil || !m.outputs.anywhere {
			return err
		}
	}
	for _, o := range m.outputs.own {
		if err = m.beginOutput(o); err != nil {
			break
		}
	}
	if alone {
		return err
	}
	return agree(ctx, m.own, err)
}

// runWithOutputs is run, and then takes the outputs back.
func (r *restart) runWithOutputs(ctx context.Context) (err error) {
	var claimed map[string]bool
	if !r.alone {
		claimed, err = r.claimOutputs(ctx)
		if err != nil {
			return err
		}
	}
	saved, err := r.readOutputs(ctx)
	if err != nil {
		return err
	}
	rollbacks, left, err := r.planOutputs(ctx, saved, claimed)
	if err == nil {
		err = r.checkNotAnothers(rollbacks, saved)
	}
	if err := r.agree(ctx, err); err != nil {
		return err
	}
	if err := r.run(ctx); err != nil {
		return err
	}
	for _, record := range left {
		r.rt.Logger().Warn("the checkpoint has an output that this job does not, whose file is left as it is",
			"output", record.Name, "writer", record.Rank, "path", record.Path, "bytes", record.Mark.Length)
	}
	return r.agree(ctx, r.rollBack(rollbacks))
}

// readOutputs returns the records that may concern this rank: all of them, since an output may
// have come to another rank, unless its own are enough. It is collective.
func (r *restart) readOutputs(ctx context.Context) (saved []savedOutput, err error) {
	wide := r.from.Ranks != r.root.Size() || r.outputs.anywhere || r.alone && r.how != bySaving && len(r.outputs.own) > 0
	first, readers := r.root.Rank(), r.root.Size()
	if wide && r.alone {
		first, readers = 0, 1
	}
	for rank := first; rank < r.from.Ranks && err == nil; rank += readers {
		var records []outputRecord
		records, err = r.readOutputRecords(ctx, rank)
		for _, record := range records {
			saved = append(saved, savedOutput{rank, record})
		}
	}
	if err := r.agree(ctx, err); err != nil || !wide || r.alone {
		return saved, err
	}
	all, err := mpi.AllgatherValues(ctx, r.own, saved)
	return slices.Concat(all...), err
}

func (r *restart) readOutputRecords(ctx context.Context, rank int) ([]outputRecord, error) {
	f, err := r.from.Open(ctx, rank, outputsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	data, err := readAll(f, maxJournal)
	if err != nil {
		return nil, err
	}
	records, err := value.Unmarshal[[]outputRecord](data)
	if err == nil && slices.ContainsFunc(records, func(o outputRecord) bool { return o.Rank < 0 || o.Mark.Length < 0 }) {
		err = errors.New("one makes no sense")
	}
	if err != nil {
		return nil, damagedf("the outputs of rank %d: %w", rank, err)
	}
	return records, nil
}

// planOutputs decides what becomes of this rank's outputs, and of the saved ones that fall to it.
// Of those, it returns the ones that it leaves alone. claimed has the files of all ranks.
func (r *restart) planOutputs(ctx context.Context, saved []savedOutput, claimed map[string]bool) (rollbacks []rollback, left []outputRecord, _ error) {
	me, size := r.root.Rank(), r.root.Size()
	byName := make(map[string][]savedOutput)
	for _, s := range saved {
		byName[s.Record.Name] = append(byName[s.Record.Name], s)
	}
	// unmoved has the paths of the outputs that this rank still writes where it did.
	unmoved := make(map[string]string)
	continued := make(map[outputRecord]bool)
	for _, o := range r.outputs.own {
		// An output goes on from the file at its path, whichever rank wrote that, or else from this rank's.
		named := byName[o.Name]
		at := slices.IndexFunc(named, func(s savedOutput) bool { return s.Record.Path == o.Path && s.Record.Rank == me })
		if at < 0 {
			at = slices.IndexFunc(named, func(s savedOutput) bool { return s.Record.Path == o.Path })
		}
		if at < 0 {
			at = slices.IndexFunc(named, func(s savedOutput) bool { return s.Record.Rank == me })
		}
		if at < 0 {
			rollbacks = append(rollbacks, rollback{o, nil})
			continue
		}
		plan, err := r.planOutput(ctx, o, named[at])
		if err != nil {
			return nil, nil, err
		}
		rollbacks = append(rollbacks, rollback{o, plan})
		continued[named[at].Record] = true
		if named[at].Record.Path == o.Path {
			unmoved[o.Name] = o.Path
		}
	}
	for _, s := range saved {
		if continued[s.Record] || s.Record.Rank%size != me {
			continue
		}
		path, err := wholefile.Resolve(s.Record.Path)
		if err == nil && claimed[path] {
			continue
		}
		// A path that comes from a checkpoint is trusted only if it is like one that the program gave.
		like, ok := unmoved[s.Record.Name]
		if err != nil || s.Record.Rank < size || !ok || !differInDigits(like, s.Record.Path) {
			left = append(left, s.Record)
			continue
		}
		o := &outputFile{outputRecord: s.Record, file: &output.File{Path: path}}
		plan, err := r.planOutput(ctx, o, s)
		if err != nil {
			return nil, nil, err
		}
		rollbacks = append(rollbacks, rollback{o, plan})
	}
	return rollbacks, left, nil
}

// checkNotAnothers keeps a job that begins from another's checkpoint off that job's files. After a
// failure, a file in the place of one of those is what this job has put there.
func (r *restart) checkNotAnothers(rollbacks []rollback, saved []savedOutput) error {
	if dir := cleanPath(r.from.Dir); dir != cleanPath(r.cfg.From) || dir == cleanPath(r.cfg.Dir) || r.afterFailure() {
		return nil
	}
	theirs := make(map[string]bool)
	for _, s := range saved {
		theirs[s.Record.File] = true
	}
	for _, b := range rollbacks {
		if _, err := os.Stat(b.file.Path); err == nil && theirs[b.file.Path] && !b.file.Opened() {
			return b.explain(invalidf("%q is a file of the job in %s, which this one would change: "+
				"give this job a path or a working directory of its own, or move that file away", b.file.Path, r.from.Dir))
		}
	}
	return nil
}

var digits = regexp.MustCompile(`[0-9]+`)

// differInDigits reports whether two paths are the same but for their numbers.
func differInDigits(a, b string) bool {
	return digits.ReplaceAllString(a, "0") == digits.ReplaceAllString(b, "0")
}

func (r *restart) planOutput(ctx context.Context, o *outputFile, s savedOutput) (*output.Plan, error) {
	var kept io.ReaderAt
	if s.Record.Kept {
		f, err := r.open(ctx, s.Holder, s.Record.contentsFile())
		if err == nil {
			err = checkSize(f, int(s.Record.Mark.Length))
		}
		if err != nil {
			return nil, o.explain(err)
		}
		kept = f
	}
	plan, err := o.file.Plan(s.Record.Mark, kept)
	if !errors.Is(err, output.ErrLost) {
		return plan, o.explain(err)
	}
	// Another computation has other files, and that is then the thing to say.
	if j, err := r.readJournal(ctx, min(r.root.Rank(), r.from.Ranks-1)); err == nil && r.checkIdentity(j) != nil {
		return nil, r.checkIdentity(j)
	}
	return nil, mismatchf("%w: the checkpoint has no copy of a LargeOutput. Put there a copy of the file that was %q, "+
		"or give the output a new name to go on without it", o.explain(err), s.Record.Path)
}

// rollBack carries out the plans.
func (r *restart) rollBack(rollbacks []rollback) error {
	s := &r.outputs
	for _, o := range s.inherited { // from an earlier Restore, or an earlier try at this one
		o.file.Close()
	}
	s.inherited = nil
	for _, b := range rollbacks {
		if b.plan == nil {
			if err := r.restartOutput(b.outputFile); err != nil {
				return err
			}
			continue
		}
		aside, err := b.file.RollBack(b.plan)
		if err != nil {
			return b.explain(err)
		}
		if b.Rank != r.root.Rank() {
			s.inherited = append(s.inherited, b.outputFile)
		}
		switch {
		case b.plan.Fault != "":
			r.rt.Logger().Warn(fmt.Sprintf("an output %s, and has been put back as it was at the checkpoint", b.plan.Fault), "path", b.file.Path, "aside", aside)
		case aside != "":
			r.rt.Logger().Info("an output has gone back to the checkpoint", "path", b.file.Path, "aside", aside)
		}
	}
	return nil
}

// restartOutput begins an output that the checkpoint does not have.
func (r *restart) restartOutput(o *outputFile) error {
	if !o.file.Opened() {
		r.rt.Logger().Warn("the checkpoint does not have an output, whose file begins here", "output", o.Name, "path", o.file.Path)
	}
	return r.beginOutput(o)
}
