package ckpt

import (
	"context"
	"errors"
	"io/fs"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/contents"
)

// InternalItems is for the railyard command, and not for programs. It lists what one rank has
// saved, which is nothing in a checkpoint that this package did not write.
func InternalItems(ctx context.Context, c *store.Checkpoint, rank int) ([]contents.Item, error) {
	if ours, err := hasJournal(ctx, c, rank); !ours {
		return nil, err
	}
	r := &restart{from: c}
	j, err := r.readJournal(ctx, rank)
	if err != nil {
		return nil, err
	}
	var items []contents.Item
	for _, it := range j.Items {
		if !it.Absent {
			items = append(items, it.public(rank))
		}
	}
	records, err := r.readOutputRecords(ctx, rank)
	for _, o := range records {
		it := contents.Item{Rank: o.Rank, Holder: rank, Length: int(o.Mark.Length), Path: o.Path}
		it.Form = contents.Form{Name: o.Name, Kind: contents.Output}
		if o.Kept {
			it.File = o.contentsFile()
		}
		items = append(items, it)
	}
	return items, err
}

// hasJournal tells a journal from a file of that name which a user of package store has written.
func hasJournal(ctx context.Context, c *store.Checkpoint, rank int) (bool, error) {
	f, err := c.Open(ctx, rank, journalFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && f.Size < int64(len(journalMagic)) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	magic := make([]byte, len(journalMagic))
	err = readAt(f, magic, 0)
	return err == nil && string(magic) == journalMagic, err
}

func (it *item) public(rank int) contents.Item {
	p := contents.Item{Rank: rank, Holder: rank, Length: it.Length, Block: it.Block}
	p.Form = contents.Form{
		Name: it.Name, Kind: contents.Kind(it.Form.Kind), Shared: it.Form.Shared,
		Signature: it.Form.Type, Size: int(it.Form.Size), Spelling: it.Type,
	}
	if it.Form.Shared {
		p.Holder = 0
	}
	if it.Form.isData() || it.Form.Kind == kindFile {
		p.File = dataFile(it.Name)
	}
	switch {
	case p.Spelling != "":
	case it.Form.Kind == kindPlain:
		p.Spelling = it.Fields[""]
	case it.Form.hasElements() && it.Fields["[]"] != "":
		p.Spelling = "[]" + it.Fields["[]"]
	}
	return p
}
