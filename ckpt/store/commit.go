package store

import (
	"context"
	"errors"
	"slices"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/blob"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/disk"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/segment"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/site"
	"github.com/railyard-mpi/railyard/ckpt/store/internal/team"
)

// A draft is one rank's share of a copy that is not yet committed: of a new
// checkpoint, or of an old one for a new layout.
//
// Committing it takes these steps, each of which ends with all ranks agreeing:
//  1. the ranks tell each other their sizes;
//  2. they write their parts and parity, and sync them;
//  3. each site gets the manifest, which is the commit point;
//  4. the durable directory records a new checkpoint as the last in its line;
//  5. each site drops the copies that are no longer needed.
type draft struct {
	store     *Store
	name      format.Name
	fresh     bool // it is of a new checkpoint
	unchanged bool // see Writer.Unchanged
	plan      plan
	site      site.Site
	blockSize int64
	file      disk.File // nil until it has been made
	part      *blob.Writer
	// beside has the copies that a restore has settled on before this one, and is about to read.
	beside map[format.Name]bool

	// Of a new checkpoint. They are this rank's until the ranks have announced, and then the job's.
	bases []*format.Manifest
	tally segment.Tally
}

// newDraft touches no file. If it is given a reason to refuse, the draft never will.
func (s *Store) newDraft(id uint64, p plan, blockSize int64, checksum format.Checksum, refusal error) *draft {
	d := &draft{store: s, name: s.newName(id), plan: p, site: s.durable, blockSize: blockSize}
	if d.plan.cache != direct {
		d.site = s.caches[d.plan.cache]
	}
	d.part = blob.NewWriter(nil, refusal, format.Blob{Path: format.PartFile(s.rank()), Checksum: checksum}, blockSize)
	return d
}

// open makes the part's file, unless that has been done. It must come before any writing.
func (d *draft) open() {
	if d.file == nil && d.part.Err() == nil {
		var err error
		d.file, err = d.site.Create(d.name, format.PartFile(d.store.rank()))
		d.part.Attach(d.file, err)
	}
}

// expect says how many more bytes the part may get.
func (d *draft) expect(more int64) {
	if d.file != nil {
		disk.Expect(d.site.FS, d.file, d.part.Size()+more)
	}
}

func (d *draft) close() {
	if d.file != nil {
		_ = d.file.Close() // its bytes are not wanted
		d.file = nil
	}
}

// tends reports whether this rank looks after the draft's site.
func (d *draft) tends() bool {
	return d.store.rank() == 0 || d.store.leads && d.plan.cache != direct
}

// A share is what a rank has written.
type share struct {
	Blob      format.Blob
	Index     int64
	Parity    []format.Blob // in the order of its sets
	Time      int64
	Unchanged bool
}

// commit fills in m, of which the caller has set what all copies have in common.
func (d *draft) commit(ctx context.Context, m *format.Manifest, indexAt int64) error {
	s := d.store
	defer d.close()
	defer s.durable.FS.Watch(ctx)()
	if d.plan.cache == direct { // a flush must not prune the same directory meanwhile
		d.part.Fail(s.awaitFlush(ctx))
	}
	sizes, err := d.announce(ctx)
	if err != nil {
		return d.discard(ctx, err)
	}
	mine, err := d.write(ctx, sizes)
	if errors.Is(err, ErrAbandoned) {
		return err
	}
	mine.Index, mine.Time, mine.Unchanged = indexAt, m.Time, d.unchanged
	shares, err := team.All(ctx, s.front, mine, err)
	if err != nil {
		return d.discard(ctx, err)
	}
	d.describe(m, shares)
	if d.tends() {
		err = d.site.Commit(m)
	}
	if err = team.Agree(ctx, s.front, err); err == nil && d.fresh {
		err = d.enterLine(ctx)
	}
	if err != nil {
		return d.discard(ctx, err)
	}
	return d.evict(ctx)
}

// enterLine is collective. It makes a new checkpoint the last that was saved.
func (d *draft) enterLine(ctx context.Context) (err error) {
	s := d.store
	run := s.runWith(d.name.ID)
	switch {
	case s.rank() != 0:
	case d.plan.cache == direct:
		err = s.record(run)
	default:
		err = s.recordCached(run)
	}
	if err = team.Agree(ctx, s.front, err); err == nil {
		s.line, s.base = s.line.With(run), d.name.ID
	}
	return err
}

// An offer is what a rank is about to write.
type offer struct {
	Name  format.Name
	Size  int64
	Tally segment.Tally
}

// announce returns the size of every rank's part, once all mean the same copy.
func (d *draft) announce(ctx context.Context) (sizes []int64, err error) {
	if d.tends() {
		d.part.Fail(d.checkBases())
	}
	offers, err := team.All(ctx, d.store.front, offer{d.name, d.part.Size(), d.tally}, d.part.Err())
	d.tally = segment.Tally{}
	for rank, o := range offers {
		if o.Name != offers[0].Name {
			err = fault.Invalid("ranks 0 and %d have not called Begin equally often", rank)
			d.store.token = offers[0].Name.Token + 1<<32 // in step again, and clear of any name in use
		}
		sizes = append(sizes, o.Size)
		d.tally.Add(o.Tally)
	}
	if !d.tally.Refers {
		d.bases = nil
	}
	return sizes, err
}

// write writes and syncs this rank's files. Unless the group fails, it plays its
// part in every set, whatever goes wrong here.
func (d *draft) write(ctx context.Context, sizes []int64) (mine share, failure error) {
	s := d.store
	note := func(err error) {
		if failure == nil {
			failure = err
		}
	}
	s.encoder.Resize(d.blockSize)
	for i := range d.plan.sets {
		set := &d.plan.sets[i]
		me := slices.IndexFunc(set.Members, func(m format.Member) bool { return m.Rank == s.rank() })
		if me < 0 {
			continue
		}
		path := format.ParityFile(s.rank(), i)
		file, err := d.site.Create(d.name, path)
		parity := blob.NewWriter(file, err, format.Blob{Path: path, Checksum: format.XXH3}, d.blockSize)
		lost := s.encoder.Encode(ctx, set, me, sizes, d.part, parity)
		parity.Fail(lost)
		b, err := d.finish(ctx, parity, file)
		if lost != nil {
			return mine, lost
		}
		note(err)
		mine.Parity = append(mine.Parity, b)
	}
	var err error
	mine.Blob, err = d.finish(ctx, d.part, d.file)
	d.file = nil
	note(err)
	if failure == nil && d.plan.cache != direct {
		// Another node's manifest may commit the copy before this node's does.
		note(d.site.Settle(d.name))
	}
	return mine, failure
}

// finish completes a blob, and syncs and closes its file, if there is one.
func (d *draft) finish(ctx context.Context, w *blob.Writer, file disk.File) (format.Blob, error) {
	b, err := w.Finish(ctx)
	if file == nil {
		return b, err
	}
	if err == nil {
		err = file.Truncate(b.End(d.blockSize))
	}
	return b, disk.Finish(file, err)
}

func (d *draft) describe(m *format.Manifest, shares []share) {
	m.Token, m.Time, m.BlockSize = d.name.Token, shares[0].Time, d.blockSize
	m.Level, m.Scheme = d.plan.every, string(d.plan.scheme)
	for _, base := range d.bases {
		m.Bases = append(m.Bases, base.Link())
	}
	if n := d.store.newest; n != nil && n.manifest.ID == d.store.base && !slices.ContainsFunc(shares, func(sh share) bool { return !sh.Unchanged }) {
		m.Repeats = n.manifest.State()
	}
	for rank, sh := range shares {
		m.Parts = append(m.Parts, format.Part{Blob: sh.Blob, Index: sh.Index, Node: d.store.layout.nodeOf[rank], Domain: d.store.layout.domainOf[rank]})
	}
	for _, set := range d.plan.sets {
		set.Members = slices.Clone(set.Members)
		for i, member := range set.Members {
			sh := &shares[member.Rank]
			set.Members[i].Parity, sh.Parity = sh.Parity[0], sh.Parity[1:]
		}
		m.Sets = append(m.Sets, set)
	}
}

// discard removes a draft that has failed on every rank, and returns cause. No
// file goes while a manifest may remain, or a crash would leave a damaged checkpoint.
func (d *draft) discard(ctx context.Context, cause error) error {
	d.close()
	if errors.Is(cause, ErrAbandoned) {
		return cause // others may have seen it commit
	}
	var err error
	if d.tends() {
		err = d.site.Withdraw(d.name)
	}
	if team.Agree(ctx, d.store.front, err) == nil && d.tends() {
		d.store.tidy(d.site.Remove(d.name))
	}
	if d.fresh && errors.Is(cause, errBaseLost) {
		d.store.chain = chain{}
	}
	if d.fresh && fault.OutOfSpace(cause) {
		cause = errors.Join(cause, d.makeRoom(ctx))
	}
	// The space is free on every node before any rank tries again.
	return errors.Join(cause, team.Agree(ctx, d.store.front, nil))
}
