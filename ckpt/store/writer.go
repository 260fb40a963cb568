package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/segment"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A Writer is one rank's share of a checkpoint that is being written. Its first
// error stays, and fails Commit on every rank. Calls on it and on its streams must
// not overlap.
type Writer struct {
	store    *Store
	draft    *draft
	segments *segment.Writer
	index    format.Index
	names    map[string]bool
	stage    *stage  // nil unless it takes copies
	waiting  []chunk // for Commit: lent by Put, or copied to the stage
	written  int64   // the bytes that did not wait
	ended    bool
}

// A chunk is some bytes of a file.
type chunk struct {
	file   string
	offset int64
	data   []byte
}

// Begin starts this rank's share of a checkpoint. It does not communicate, and
// leaves any failure for the Writer to report. Every rank must end its Writer
// with Commit or Abort.
func (s *Store) Begin() *Writer {
	refusal := s.idle()
	w := &Writer{store: s, names: make(map[string]bool)}
	w.startDraft(refusal)
	if refusal == nil {
		s.writing = w
	}
	return w
}

// BeginCopy is Begin for a checkpoint that is committed while the program goes on. Its Writer
// borrows nothing: it copies the first budget bytes that it is given to memory, and writes the
// rest at once. So Commit may run on another goroutine, as long as no other call of the store
// overlaps it. The memory stays for the next checkpoint, until Close. If one rank uses
// BeginCopy for a checkpoint, all must.
func (s *Store) BeginCopy(budget int) *Writer {
	w := s.Begin()
	w.stage = new(stage)
	if s.writing != w {
		return w
	}
	w.stage = &s.stage
	if err := w.stage.reset(max(budget, 0)); err != nil && budget > 0 {
		s.cfg.Logger.Warn("there is no memory for a copy of the checkpoint, so it is written at once", "budget", budget, "error", err)
	}
	return w
}

func (w *Writer) startDraft(refusal error) {
	s := w.store
	w.draft = s.newDraft(s.lastID+1, s.planFor(s.lastID+1), s.cfg.medium.blockSize, format.XXH3, refusal)
	w.draft.fresh = true
	if s.cfg.Compress && s.compressor == nil {
		var err error
		s.compressor, err = segment.NewCompressor()
		w.draft.part.Fail(err)
	}
	options := segment.Options{Compressor: s.compressor, Digest: s.cfg.Incremental}
	options.Before, w.draft.bases = s.chainFor(w.draft)
	options.Refer = len(w.draft.bases) > 0
	w.segments = segment.NewWriter(w.draft.part, w.draft.blockSize, options)
}

// ID returns the number that the checkpoint will have: one more than any known.
func (w *Writer) ID() uint64 { return w.draft.name.ID }

// Unchanged says that this rank's state is that of the checkpoint last saved or restored.
// If all ranks say so, that checkpoint is the first to go when there are more than are kept,
// so that a job which crashes again and again does not push out the one before.
func (w *Writer) Unchanged() { w.draft.unchanged = true }

// Written returns how many bytes the Writer has taken that it does not keep for Commit.
// After BeginCopy those are the bytes beyond the budget.
func (w *Writer) Written() int64 { return w.written }

// Put adds a file made of the given slices, one after another. They are written
// from where they lie, by Commit, and must not change until that returns. A name
// is any text up to 4 KiB, and meta is up to 64 KiB.
func (w *Writer) Put(name string, meta []byte, data ...[]byte) error {
	if err := w.add(name, meta); err != nil {
		return err
	}
	var offset int64
	for _, p := range data {
		if w.stage == nil {
			w.waiting = append(w.waiting, chunk{name, offset, p})
		} else {
			w.take(chunk{name, offset, p})
		}
		offset += int64(len(p))
	}
	return w.usable()
}

// Create adds a file, and returns the stream that fills it until Commit. The
// stream keeps none of what it is given. Several may be open at once.
func (w *Writer) Create(name string, meta []byte) (io.Writer, error) {
	if err := w.add(name, meta); err != nil {
		return nil, err
	}
	return &stream{writer: w, file: name}, nil
}

func (w *Writer) usable() error {
	if w.ended {
		return fault.Invalid("checkpoint %d has already been committed or aborted", w.ID())
	}
	return w.draft.part.Err()
}

func (w *Writer) add(name string, meta []byte) error {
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
		return err
	}
	w.names[name] = true
	w.index.Files = append(w.index.Files, format.File{Name: name, Meta: bytes.Clone(meta)})
	return nil
}

// take copies a chunk to the stage, and writes what does not fit there.
func (w *Writer) take(c chunk) {
	if w.stage != nil {
		copied := w.stage.copy(c.data)
		w.keepCopy(chunk{c.file, c.offset, copied})
		c.offset, c.data = c.offset+int64(len(copied)), c.data[len(copied):]
	}
	if len(c.data) > 0 {
		w.draft.open()
		w.segments.Write(c.file, c.offset, c.data)
		w.written += int64(len(c.data))
	}
}

// keepCopy notes the latest copy on the stage. It follows the one before in memory, so the
// many short writes of a stream make one chunk.
func (w *Writer) keepCopy(c chunk) {
	last := len(w.waiting) - 1
	switch {
	case len(c.data) == 0:
	case last >= 0 && w.waiting[last].file == c.file:
		before := &w.waiting[last]
		before.data = before.data[:len(before.data)+len(c.data)]
	default:
		w.waiting = append(w.waiting, c)
	}
}

type stream struct {
	writer *Writer
	file   string
	size   int64
}

func (s *stream) Write(p []byte) (int, error) {
	w := s.writer
	if w.usable() == nil {
		w.take(chunk{s.file, s.size, p})
		s.size += int64(len(p))
	}
	if err := w.usable(); err != nil {
		return 0, err
	}
	return len(p), nil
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
	intact := w.written == 0 && w.draft.part.Err() == nil
	err := w.try(ctx)
	if w.stage != nil && WorthAnotherTry(err) && w.allIntact(ctx, intact) {
		unchanged := w.draft.unchanged
		w.startDraft(nil)
		w.draft.unchanged = unchanged
		err = w.try(ctx)
	}
	w.waiting = nil
	if err == nil {
		err = s.flushIfDue(ctx)
	}
	if err != nil {
		return fmt.Errorf("save checkpoint %d: %w", w.ID(), err)
	}
	return nil
}

// allIntact is collective. It reports whether every rank has its whole share on the stage.
func (w *Writer) allIntact(ctx context.Context, intact bool) bool {
	var lacking error
	if !intact {
		lacking = errors.New("it has not kept a copy")
	}
	return team.Agree(ctx, w.store.front, lacking) == nil
}

// try is collective. It writes and commits the draft.
func (w *Writer) try(ctx context.Context) error {
	s, d := w.store, w.draft
	indexAt := w.seal(ctx)
	d.tally = w.segments.Tally
	m := &format.Manifest{ID: w.ID(), Origin: d.name.Token, Run: s.run, Time: time.Now().UnixNano()}
	if err := d.commit(ctx, m, indexAt); err != nil {
		return err
	}
	s.lastID, s.newest = m.ID, &newest{manifest: m, bases: d.bases, cache: d.plan.cache, flushed: d.plan.cache == direct}
	s.extendChain(d, w.segments.Digests)
	return nil
}

// seal lays out the chunks that have waited and the index, and returns where that starts.
func (w *Writer) seal(ctx context.Context) (indexAt int64) {
	const blocksBetweenLooks = 64 // at ctx
	part := w.draft.part
	w.draft.open()
	var waiting int64
	for _, c := range w.waiting {
		waiting += int64(len(c.data))
	}
	w.draft.expect(waiting)
	for _, c := range w.waiting {
		for p := range slices.Chunk(c.data, blocksBetweenLooks*int(w.draft.blockSize)) {
			w.segments.Lend(c.file, c.offset, p)
			c.offset += int64(len(p))
			part.Fail(ctx.Err())
		}
	}
	w.segments.Flush()
	w.segments.Describe(&w.index)
	indexAt = part.Size()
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
