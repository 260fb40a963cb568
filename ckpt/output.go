package ckpt

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/internal/output"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// This file declares a rank's output files and saves them. rollback.go restores them.

// outputsFile is the file of a rank's checkpoint that lists its outputs, if it has any.
const outputsFile = "outputs"

// maxOutputs is how many outputs a rank can declare.
const maxOutputs = 1 << 12

// costlyOutput is the length from which the copy of an output in every checkpoint draws a warning.
const costlyOutput = 256 << 20

// An outputRecord is what a checkpoint says of an output. The names of its fields are stored.
type outputRecord struct {
	Name string
	// Rank wrote it. That is not the rank which saves it if the job has shrunk since.
	Rank int
	Path string // as the program gave it
	// File is where that led, as an absolute path.
	File string
	Mark output.Mark
	// Kept says that the checkpoint has its contents.
	Kept bool
}

func (r *outputRecord) contentsFile() string { return fmt.Sprintf("output/%d/%s", r.Rank, r.Name) }

// An outputFile is an output that this rank writes, or looks after for a rank that is gone.
type outputFile struct {
	outputRecord // with no mark
	file         *output.File
	warned       bool // of its cost
}

func (o *outputFile) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the output %.100q: %w", o.Name, err)
}

// outputs are a rank's output files.
type outputs struct {
	own []*outputFile
	// inherited are those of ranks that the job no longer has. Nothing is written to them.
	inherited []*outputFile
	// settled says that Restore or Save has been called, so that no more can be declared.
	settled bool
	// anywhere says that Restore has found some rank to have declared one.
	anywhere bool
}

func (s *outputs) all() []*outputFile { return slices.Concat(s.own, s.inherited) }

func (s *outputs) close() {
	for _, o := range s.all() {
		o.file.Close()
	}
}

// Output returns a writer for a file, such as a log, that goes back with the checkpoint, so
// that it has each line once however often the job is restarted. It is not collective, and must
// be called before Restore. No two outputs of a job may have the same path.
//
// What is written before Restore, such as a header, waits in memory, and is dropped if the
// checkpoint has the output. After that each write goes straight to the file, from any
// goroutine. A buffer around the writer must be flushed before each Save. A write that fails
// also fails Save and Close, which closes the file.
//
// Each checkpoint has a copy of the file, from which Restore puts it back if it has been lost or
// changed. Nothing is destroyed: what Restore cuts off, and a file that is in the way, go to the
// folder whose name is the path with ".old" added.
func (m *Manager) Output(name, path string) (io.Writer, error) {
	return m.output("Output", outputRecord{Name: name, Path: path, Kept: true})
}

// LargeOutput is Output for a file that is too large to copy into each checkpoint, which has
// only its length and checksum. Restore fails with ErrMismatch if the file has been lost or changed.
func (m *Manager) LargeOutput(name, path string) (io.Writer, error) {
	return m.output("LargeOutput", outputRecord{Name: name, Path: path})
}

func (m *Manager) output(op string, record outputRecord) (w io.Writer, err error) {
	err = m.call(op, func() error {
		s := &m.outputs
		switch {
		case len(record.Name) > maxName:
			return invalidf("the name %.100q... has %d bytes, and the limit is %d", record.Name, len(record.Name), maxName)
		case s.settled:
			return invalidf("the output %.100q must be declared before Restore, which takes its file back to the checkpoint", record.Name)
		case len(s.own) == maxOutputs:
			return invalidf("a rank can have at most %d outputs", maxOutputs)
		}
		path, err := wholefile.Resolve(record.Path)
		if err != nil {
			return invalidf("the output %.100q: %w", record.Name, err)
		}
		for _, o := range s.own {
			if o.Name == record.Name {
				return invalidf("there is an output named %.100q already", o.Name)
			}
			if o.file.Path == path {
				return invalidf("the outputs %.100q and %.100q are both the file %q", o.Name, record.Name, path)
			}
		}
		if len(s.own) == 0 {
			m.release = append(m.release, s.close)
		}
		record.Rank = m.root.Rank()
		file := &output.File{Path: path}
		s.own = append(s.own, &outputFile{outputRecord: record, file: file})
		w = struct{ io.Writer }{file}
		return nil
	})
	return w, err
}

// beginOutput starts an output afresh, unless it is open already.
func (m *Manager) beginOutput(o *outputFile) error {
	aside, err := o.file.Begin()
	if aside != "" {
		m.rt.Logger().Warn("an output starts afresh, and the file that was in its place has been moved", "path", o.file.Path, "to", aside)
	}
	return o.explain(err)
}

// afterFailure reports whether the job, or one of its ranks, has been started again.
func (m *Manager) afterFailure() bool {
	return m.launch.restarted || m.launch.requeued || m.replay != nil && m.replay.Deaths() > 0
}

// checkUnused refuses an output that another job is writing. After a failure of this job's own,
// the lock may be that of a machine that is lost.
func (m *Manager) checkUnused(o *outputFile) error {
	if !m.afterFailure() && o.file.InUse() {
		return o.explain(invalidf("another job or rank is writing %q: give this one a path of its own", o.file.Path))
	}
	return nil
}

// writeOutputs is called in the cut. It records how far each output has come.
func (s *snapshot) writeOutputs(w *store.Writer) error {
	s.m.outputs.settled = true
	s.outputs = nil
	var records []outputRecord
	for _, o := range s.m.outputs.all() {
		// A job that has not restored opens its outputs here.
		if err := s.m.checkUnused(o); err != nil {
			return err
		}
		if err := s.m.beginOutput(o); err != nil {
			return err
		}
		record, err := s.m.writeOutput(w, o)
		if err != nil {
			return o.explain(err)
		}
		s.outputs = append(s.outputs, o)
		records = append(records, record)
	}
	if records == nil {
		return nil
	}
	data, err := value.Marshal(records)
	if err != nil {
		return err
	}
	return w.Put(outputsFile, nil, data)
}

func (m *Manager) writeOutput(w *store.Writer, o *outputFile) (record outputRecord, err error) {
	record = o.outputRecord
	record.File = o.file.Path
	record.Mark, err = o.file.Mark()
	if err != nil || !o.Kept {
		return record, err
	}
	if record.Mark.Length >= costlyOutput && !o.warned {
		o.warned = true
		m.rt.Logger().Warn("every checkpoint has a copy of this output, which LargeOutput would avoid", "path", o.file.Path, "bytes", record.Mark.Length)
	}
	stream, err := w.Create(record.contentsFile(), nil)
	if err != nil {
		return record, err
	}
	return record, o.file.CopyTo(stream, record.Mark)
}

// syncOutputs makes what writeOutputs has recorded last through a crash, and must succeed before
// the checkpoint is committed. It may run on another goroutine while the program goes on writing.
func (s *snapshot) syncOutputs() error {
	for _, o := range s.outputs {
		if err := o.file.Sync(); err != nil {
			return o.explain(err)
		}
	}
	return nil
}

// finishOutputs is collective. It is Close's check that every output is whole, and on its disk.
func (m *Manager) finishOutputs(ctx context.Context) (err error) {
	for _, o := range m.outputs.own {
		switch {
		case o.file.Opened():
			_, changed := o.file.Mark()
			err = cmp.Or(err, o.explain(cmp.Or(o.file.Sync(), changed)))
		case o.file.Holding() && !m.outputs.settled:
			err = cmp.Or(err, o.explain(invalidf("what was written has not reached %q, since the program never called Restore", o.file.Path)))
		}
	}
	if m.outputs.anywhere || m.replay != nil { // a replacement does not know what the others have
		return agree(ctx, m.own, err)
	}
	return err
}
