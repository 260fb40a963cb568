package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

// A Writer is one rank's share of a checkpoint that is being written. Its first
// error stays, and fails Commit on every rank. Calls on it and on its streams must
// not overlap.
type Writer struct {
	store *Store
	draft *draft
	index format.Index
	names map[string]bool
	lent  []lent
	ended bool
}

// A lent is the slices of a file that was Put.
type lent struct {
	file int
	data [][]byte
}

// Begin starts this rank's share of a checkpoint. It does not communicate, and
// leaves any failure for the Writer to report. Every rank must end its Writer
// with Commit or Abort.
func (s *Store) Begin() *Writer {
	refusal := s.idle()
	w := &Writer{store: s, names: make(map[string]bool), draft: s.newDraft(s.lastID+1, s.cfg.medium.blockSize, format.XXH3, refusal)}
	w.draft.fresh = true
	if refusal == nil {
		s.writing = w
	}
	return w
}

// ID returns the number that the checkpoint will have: one more than any known.
func (w *Writer) ID() uint64 { return w.draft.name.ID }

// Unchanged says that this rank's state is that of the checkpoint last saved or restored.
// If all ranks say so, that checkpoint is the first to go when there are more than are kept,
// so that a job which crashes again and again does not push out the one before.
func (w *Writer) Unchanged() { w.draft.unchanged = true }

// Put adds a file made of the given slices, one after another. They are written
// from where they lie, by Commit, and must not change until that returns. A name
// is any text up to 4 KiB, and meta is up to 64 KiB.
func (w *Writer) Put(name string, meta []byte, data ...[]byte) error {
	file, err := w.add(name, meta)
	if err == nil {
		w.lent = append(w.lent, lent{file, append([][]byte(nil), data...)})
	}
	return err
}

// Create adds a file, and returns the stream that fills it until Commit. The
// stream keeps none of what it is given. Several may be open at once.
func (w *Writer) Create(name string, meta []byte) (io.Writer, error) {
	file, err := w.add(name, meta)
	if err != nil {
		return nil, err
	}
	return stream{w, file}, nil
}

func (w *Writer) usable() error {
	if w.ended {
		return fault.Invalid("checkpoint %d has already been committed or aborted", w.ID())
	}
	return w.draft.part.Err()
}

func (w *Writer) add(name string, meta []byte) (file int, _ error) {
	switch part := w.draft.part; {
	case len(name) > format.MaxName:
		part.Fail(fault.Invalid("the name %.80q has %d bytes; the limit is %d", name, len(name), format.MaxName))
	case len(meta) > format.MaxMeta:
		part.Fail(fault.Invalid("file %.80q has %d bytes of metadata; the limit is %d", name, len(meta), format.MaxMeta))
	case w.names[name]:
		part.Fail(fault.Invalid("there are two files named %.80q", name))
	case len(w.names) == format.MaxFiles:
		part.Fail(fault.Invalid("a rank can store at most %d files", format.MaxFiles))
	}
	if err := w.usable(); err != nil {
		return 0, err
	}
	w.names[name] = true
	w.index.Files = append(w.index.Files, format.File{Name: name, Meta: bytes.Clone(meta)})
	return len(w.index.Files) - 1, nil
}

type stream struct {
	*Writer
	file int
}

func (s stream) Write(p []byte) (int, error) {
	if err := s.usable(); err != nil {
		return 0, err
	}
	s.index.Files[s.file].Extend(s.draft.part.Size(), int64(len(p)))
	return s.draft.part.Write(p)
}

// Commit is collective. It returns once the checkpoint would survive what its
// scheme promises. If it fails, the earlier checkpoints are as they were.
//
// If this checkpoint is to be flushed, Commit first waits for the flush before.
func (w *Writer) Commit(ctx context.Context) error {
	s := w.store
	if w.ended || s.closed {
		return cmp.Or(w.usable(), s.idle())
	}
	w.ended = true
	if s.writing == w {
		s.writing = nil
	}
	m := format.Manifest{ID: w.ID(), Origin: w.draft.name.Token, Run: s.run, Time: time.Now().UnixNano()}
	err := w.draft.commit(ctx, &m, w.seal())
	if err == nil {
		s.lastID, s.newest = m.ID, &newest{manifest: &m, cache: w.draft.plan.cache, flushed: w.draft.plan.cache == direct}
		err = s.flushIfDue(ctx)
	}
	if err != nil {
		return fmt.Errorf("save checkpoint %d: %w", w.ID(), err)
	}
	return nil
}

// seal lays out the lent slices and the index, and returns where that starts.
func (w *Writer) seal() (indexAt int64) {
	part := w.draft.part
	for _, l := range w.lent {
		for _, p := range l.data {
			w.index.Files[l.file].Extend(part.Size(), int64(len(p)))
			part.Defer(p)
		}
	}
	w.lent, indexAt = nil, part.Size()
	index, err := w.index.Encode()
	part.Fail(err)
	part.Defer(index)
	return indexAt
}

// Abort takes the place of Commit, and makes it fail on every rank with cause.
// It returns the error that they all get, which here also wraps cause itself.
func (w *Writer) Abort(ctx context.Context, cause error) error {
	cause = cmp.Or(cause, errors.New("aborted"))
	w.draft.part.Fail(cause)
	return aborted{w.Commit(ctx), cause}
}

type aborted struct {
	error
	cause error
}

func (a aborted) Unwrap() []error { return []error{a.error, a.cause} }
