package ckpt

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/memory"
	"github.com/railyard-mpi/railyard/internal/plumbing/replay"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/pml"
)

// maxBytes is the size of the largest thing that can be restored.
const maxBytes = 1 << 48

// Restore is collective. It brings back the checkpoint that [Config.Resume] chooses. By
// default that is the last one saved that is whole on every rank, and it reports false if
// there never was one. It logs which it has taken, and any that it passes over. The saved
// messages go to the receives that are posted, now or later. Call it when everything is
// protected, and before sending anything that a save could meet.
//
// It is an error if checkpoints exist and none is usable. It is ErrMismatch, and nothing
// has been changed, if the computation's identity, the protected names, their types or the
// lengths of their slices are not those of the checkpoint, beyond what [Manager.Declare] allows.
// A job with another number of ranks, or other blocks, can restore only a checkpoint that holds
// nothing but blocks, lists, states of ranks and shared variables, and one that has saved or
// restored already only a checkpoint without messages. After an error in reading, or from a
// function of the program, the protected variables may hold anything.
func (m *Manager) Restore(ctx context.Context) (restored bool, err error) {
	err = m.call("Restore", func() error {
		restored, err = m.restore(ctx)
		if err == nil {
			m.prepare(ctx)
		}
		return m.adviseLauncher(err)
	})
	return restored, err
}

func (m *Manager) restore(ctx context.Context) (restored bool, _ error) {
	if err := m.collect(context.WithoutCancel(ctx)); err != nil {
		return false, err
	}
	began := m.schedule.clock.Now()
	if !m.underWay { // the run begins here
		for _, v := range m.variables.all {
			v.steady = v.lengths()
		}
	}
	m.variables.changes.applied = nil
	m.outputs.settled = true
	var (
		id    uint64
		how   provenance
		soFar intake
	)
	err := m.step(ctx, replay.Restoring, func() (note uint64, err error) {
		id, how, err = m.restoreTogether(ctx, &soFar)
		return noteOf(id, how), err
	}, func(note uint64) (err error) {
		id, how, err = m.restoreAlone(ctx, note)
		return err
	})
	if err != nil {
		return false, err
	}
	m.base, m.doubt = id, nil
	restored = how != noCheckpoint
	if restored {
		m.underWay = true
		m.saved = m.saved || how == bySaving
		m.schedule.restored(began)
		m.cuts.Restarted()
	}
	if r := m.replay; r != nil {
		r.hasRestored = true
		if how == bySaving {
			r.startTrail(r.restoredAt, true)
		} else {
			r.history = newHistory(m.variables.read(r.Receiving(), false), r.Activity())
		}
	}
	return restored, nil
}

func (m *Manager) restoreTogether(ctx context.Context, soFar *intake) (id uint64, how provenance, err error) {
	if err := agree(ctx, m.own, m.variables.checkChanges()); err != nil {
		return 0, noCheckpoint, err
	}
	c, err := m.openChosen(ctx)
	if c == nil {
		if err == nil {
			err = m.startOutputs(ctx, false)
		}
		return store.Afresh, noCheckpoint, err
	}
	r := &restart{Manager: m, intake: soFar, from: c, how: byRestoring}
	if err := errors.Join(r.runWithOutputs(ctx), c.Close(ctx)); err != nil {
		return 0, noCheckpoint, fmt.Errorf("checkpoint %d in %s: %w", c.ID, c.Dir, err)
	}
	m.replay.foundNewest()
	m.announce(c)
	return c.ID, r.how, nil
}

// An intake is what the tries at one Restore have done to this rank. It cannot be undone.
type intake struct {
	of    uint64 // the checkpoint, or 0
	begun bool   // the variables have been written to
	whole bool   // the messages are back, so a receive may have written to a variable
}

// choose makes sure that all tries read the same checkpoint.
func (in *intake) choose(id uint64) error {
	if in.of != 0 && in.of != id {
		return fmt.Errorf("%w: checkpoint %d was lost with a rank that died while the job was restoring it", mpi.ErrNoReplay, in.of)
	}
	in.of = id
	return nil
}

// A restart is one rank's reading of a checkpoint.
type restart struct {
	*Manager
	intake *intake
	from   *store.Checkpoint
	// files are the open ones, by their ranks and names.
	files map[int]map[string]*store.File
	// saved is this rank's journal, if the job has the same size.
	saved *journal
	// pieces are what each variable is filled from, in the order of their ranks. One that the
	// checkpoint lacks has none.
	pieces map[*variable][]piece
	// applied are the declared changes that the checkpoint needs.
	applied map[changeID]bool
	// adopted says that the program has made the state of this rank from those of others.
	adopted bool
	// comms stand for the journal's communicators. Each is nil until it is found or made.
	comms []*mpi.Comm
	// alone is set in a replacement, which does what the job did before it.
	alone bool
	how   provenance
	// outdated marks the requests that the first incarnation had replaced by the time it saved.
	outdated map[*variable]bool
	landmark landmark // where the first incarnation saved
}

func (r *restart) agree(ctx context.Context, err error) error {
	if r.alone {
		return err
	}
	return agree(ctx, r.own, err)
}

// resized reports whether the job has another number of ranks than saved.
func (r *restart) resized() bool { return r.from.Ranks != r.root.Size() }

// noteFilled is called when the state is back, and before any message can change it. A state
// that has been changed on the way is in no checkpoint, so a save of it repeats none.
func (r *restart) noteFilled() {
	r.variables.changes.applied = r.applied
	r.restored = nil
	if len(r.applied) == 0 && !r.adopted {
		r.noteRestored()
	}
}

// run restores the checkpoint. The ranks agree after each stage, so no rank changes a variable
// before all know that the checkpoint fits, and none sends before all have their messages back.
func (r *restart) run(ctx context.Context) (err error) {
	if r.replay != nil {
		if err := r.agree(ctx, r.intake.choose(r.from.ID)); err != nil {
			return err
		}
	}
	if r.resized() {
		return r.redistribute(ctx, fmt.Sprintf("it was saved by %d ranks and this job has %d", r.from.Ranks, r.root.Size()))
	}
	r.saved, err = r.readJournal(ctx, r.root.Rank())
	if err == nil {
		err = r.checkIdentity(r.saved)
	}
	if err := r.agree(ctx, err); err != nil {
		return err
	}
	moved := []bool{r.blocksHaveMoved() || r.how == byRedistributing}
	if !r.alone {
		if err := mpi.Allreduce(ctx, r.own, moved, moved, mpi.Or); err != nil {
			return err
		}
	}
	if moved[0] {
		return r.redistribute(ctx, "this job's blocks are not those that were saved")
	}
	if err := r.agree(ctx, r.check(ctx)); err != nil {
		return err
	}
	idOf, err := r.checkMembersAgree(ctx)
	if err != nil {
		return err
	}
	if !r.intake.whole {
		err = r.fillVariables(ctx)
	}
	if err := r.agree(ctx, err); err != nil {
		return err
	}
	if !r.intake.whole {
		err = r.restoreObjects(ctx, idOf)
	}
	return r.agree(ctx, err)
}

// restoreObjects brings back the communicators, windows and requests, and then the messages.
func (r *restart) restoreObjects(ctx context.Context, idOf func(uint64) pml.CommID) error {
	if err := r.makeObjects(ctx, idOf); err != nil {
		return err
	}
	r.noteFilled()
	if err := r.readMessages(ctx); err != nil {
		return err
	}
	r.intake.whole = true
	if r.how == bySaving {
		return r.readPositions(ctx)
	}
	return nil
}

func (r *restart) eachItem(visit func(*variable, *item) error) error {
	for i := range r.saved.Items {
		it := &r.saved.Items[i]
		if v := r.variables.successor(it.Name); v != nil {
			if err := visit(v, it); err != nil {
				return fmt.Errorf("%.100q: %w", it.Name, err)
			}
		}
	}
	return nil
}

// check makes sure that the checkpoint fits this rank, and changes no variable.
func (r *restart) check(ctx context.Context) error {
	if r.underWay && r.saved.Messages > 0 {
		return mismatchf("its %d messages would be delivered twice, since this job has saved or restored already", r.saved.Messages)
	}
	if err := r.match([]share{{r.root.Rank(), r.saved.Items}}); err != nil {
		return err
	}
	for v, pieces := range r.pieces {
		if v.Shared {
			pieces[0].rank = 0 // which alone has the file
		}
	}
	if err := cmp.Or(r.eachSaved(r.checkPieces), r.eachItem(r.followAnchors), r.checkMessages(ctx)); err != nil {
		return err
	}
	return r.checkObjects()
}

// checkPieces makes sure that a variable can take what was saved.
func (r *restart) checkPieces(v *variable, pieces []piece) error {
	p := pieces[0]
	switch {
	case v.Kind == kindBlock && r.how == byRedistributing:
		return r.checkBlocks(v, pieces)
	case v.Kind == kindList:
		return r.checkList(v, pieces)
	case v.adopt != nil && r.resized():
		return r.checkStates(v, pieces)
	case p.convertsWhole():
		return nil
	}
	return cmp.Or(r.checkRoom(v, p.Length), r.checkLengths(v, p))
}

// pinned reports whether a variable is a slice that cannot be replaced.
func (r *restart) pinned(v *variable) bool {
	if !v.hasElements() {
		return false
	}
	memory := layout.Memory(v.v.Slice(0, v.v.Cap()))
	return r.engine.Pinned(memory) || r.rt.Lent(memory)
}

const tooShort = "it has room for %d of the %d saved elements, and cannot be replaced: it is memory of Alloc, a window or a persistent request"

// checkRoom refuses a slice that is too short and cannot be replaced.
func (r *restart) checkRoom(v *variable, length int) error {
	if v.hasElements() && length > v.v.Cap() && r.pinned(v) {
		return mismatchf(tooShort, v.v.Cap(), length)
	}
	return nil
}

// keepingPinned is checkRoom for a length that is known only once fill has filled the variable.
func (r *restart) keepingPinned(v *variable, fill func() error) error {
	if !r.pinned(v) {
		return fill()
	}
	before := v.v.Slice(0, v.v.Len())
	err := fill()
	if length := v.v.Len(); length > before.Cap() {
		v.v.Set(before)
		return invalidf(tooShort, before.Cap(), length)
	}
	return err
}

// readEnvelopes returns those of the saved messages, and the file of their payloads.
func (r *restart) readEnvelopes(ctx context.Context) ([]envelope, *store.File, error) {
	f, err := r.open(ctx, r.root.Rank(), envelopeFile)
	if err != nil {
		return nil, nil, err
	}
	data, err := readAll(f, maxBytes)
	if err != nil {
		return nil, nil, err
	}
	f, err = r.open(ctx, r.root.Rank(), payloadFile)
	if err != nil {
		return nil, nil, err
	}
	envelopes, err := r.saved.decodeEnvelopes(data, f.Size)
	return envelopes, f, err
}

func (r *restart) readMessages(ctx context.Context) error {
	if r.saved.Messages == 0 {
		return nil
	}
	envelopes, f, err := r.readEnvelopes(ctx)
	if err != nil {
		return err
	}
	messages, err := memory.Make[pml.Envelope](len(envelopes))
	if err != nil {
		return err
	}
	for i, e := range envelopes {
		messages[i] = pml.Envelope{Comm: e.plane.on(r.comms[e.comm].Internal()), Source: e.source, Tag: e.tag, Size: e.size, Signature: e.signature}
	}
	payloads := stream(f)
	return r.cuts.Restore(messages, r.room.take, func(_ int, payload []byte) error {
		_, err := io.ReadFull(payloads, payload)
		return err
	})
}

func (r *restart) readJournal(ctx context.Context, rank int) (*journal, error) {
	f, err := r.from.Open(ctx, rank, journalFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, mismatchf("it has no journal, so this package did not write it")
	} else if err != nil {
		return nil, err
	}
	data, err := readAll(f, maxJournal)
	if err != nil {
		return nil, err
	}
	return decodeJournal(data, rank, r.from.Ranks)
}

// open opens a file that a journal calls for.
func (r *restart) open(ctx context.Context, rank int, name string) (*store.File, error) {
	if f := r.filesOf(ctx, rank)[name]; f != nil {
		return f, nil
	}
	f, err := r.from.Open(ctx, rank, name)
	if errors.Is(err, fs.ErrNotExist) {
		err = damagedf("%w", err)
	}
	return f, err
}

// filesOf returns those of a saved rank's files that can be opened. They are opened together
// because the store reads a rank's whole index each time that it turns to that rank.
func (r *restart) filesOf(ctx context.Context, rank int) map[string]*store.File {
	if files, ok := r.files[rank]; ok {
		return files
	}
	infos, _ := r.from.Files(ctx, rank) // open meets the error again, if it matters
	files := make(map[string]*store.File, len(infos))
	for _, info := range infos {
		files[info.Name], _ = r.from.Open(ctx, rank, info.Name)
	}
	if r.files == nil {
		r.files = make(map[int]map[string]*store.File)
	}
	r.files[rank] = files
	return files
}

// readSize is how much is read at a time when the caller asks for less.
const readSize = 1 << 20

func stream(f *store.File) io.Reader {
	return bufio.NewReaderSize(io.NewSectionReader(f, 0, f.Size), int(min(f.Size, readSize)))
}

func checkSize(f *store.File, size int) error {
	if f.Size != int64(size) {
		return damagedf("the file %.100q has %d bytes, and the journal calls for %d", f.Name, f.Size, size)
	}
	return nil
}

// fill reads the whole of a file into memory of its size.
func fill(into []byte, f *store.File) error {
	if err := checkSize(f, len(into)); err != nil {
		return err
	}
	return readAt(f, into, 0)
}

func readAt(f io.ReaderAt, into []byte, offset int) error {
	if n, err := f.ReadAt(into, int64(offset)); n < len(into) {
		return err
	}
	return nil
}

func readAll(f *store.File, limit int64) ([]byte, error) {
	if f.Size > limit {
		return nil, damagedf("the file %.100q has %d bytes, and the limit is %d", f.Name, f.Size, limit)
	}
	data, err := memory.Make[byte](int(f.Size))
	if err != nil {
		return nil, fmt.Errorf("the file %.100q: %w", f.Name, err)
	}
	return data, readAt(f, data, 0)
}
