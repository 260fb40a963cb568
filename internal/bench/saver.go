package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/storelink"
	"github.com/railyard-mpi/railyard/mpi"
)

// A saver is one job that saves some data again and again. Only save and rival are timed.
type saver interface {
	// prepare does what a job does while its program computes, before each of its first saves.
	prepare()
	save() error
	// rival is what a save is compared with.
	rival() error
	// between follows each save and each rival.
	between() error
	close() error
}

// fillFor gives data the contents for a row.
func fillFor(data []byte, row store.Scheme, rank int) {
	_, _ = rand.NewChaCha8([32]byte{byte(rank)}).Read(data) // it does not fail
	for i := 0; row == Compressed && i+4 <= len(data); i += 4 {
		// A wave over half of the field, and rest over the other.
		wave := max(0, math.Sin(float64(i)/(1<<20))) * math.Sin(float64(i+rank)/1000)
		binary.LittleEndian.PutUint32(data[i:], math.Float32bits(float32(wave)))
	}
}

func openSaver(ctx context.Context, world *mpi.Comm, row store.Scheme, root string, data []byte) (saver, error) {
	if row == Background {
		return openManager(ctx, world, root, data)
	}
	node := fmt.Sprint("node", world.Rank())
	cfg := store.Config{Dir: filepath.Join(root, "durable"), Cache: filepath.Join(root, "cache"), Scheme: row, Node: node, Keep: 1, FlushEvery: store.Never}
	switch row {
	case Direct:
		cfg.Cache, cfg.Scheme = "", ""
	case Incremental, Compressed:
		cfg.Scheme, cfg.Incremental, cfg.Compress = store.XOR, row == Incremental, row == Compressed
	}
	own, err := world.Dup(ctx)
	if err != nil {
		return nil, err
	}
	s, err := store.Open(ctx, storelink.Group(own), cfg)
	return &storeSaver{ctx: ctx, comm: own, store: s, data: data, plain: filepath.Join(root, node)}, err
}

// A storeSaver uses package store, and its rival is a plain write.
type storeSaver struct {
	ctx   context.Context
	comm  *mpi.Comm
	store *store.Store
	data  []byte
	plain string
	saves int
}

func (s *storeSaver) prepare() { s.store.Prepare(s.ctx, int64(len(s.data))) }

func (s *storeSaver) save() error {
	s.saves++
	w := s.store.Begin()
	return errors.Join(w.Put("data", nil, s.data), w.Commit(s.ctx))
}

func (s *storeSaver) rival() error {
	f, err := os.Create(s.plain)
	if err != nil {
		return err
	}
	_, err = f.Write(s.data)
	return errors.Join(err, f.Sync(), f.Close())
}

// between changes a byte in every hundredth block, and others after each save.
func (s *storeSaver) between() error {
	const block = 256 << 10
	for at := s.saves % 100 * block; at < len(s.data); at += 100 * block {
		s.data[at]++
	}
	return os.RemoveAll(s.plain)
}

func (s *storeSaver) close() error { return errors.Join(s.store.Close(s.ctx), s.comm.Free()) }

// A managerSaver uses package ckpt to save in the background, and its rival is a copy in memory.
type managerSaver struct {
	ctx        context.Context
	manager    *ckpt.Manager
	data, copy []byte
}

func openManager(ctx context.Context, world *mpi.Comm, root string, data []byte) (saver, error) {
	cfg := ckpt.Config{Dir: filepath.Join(root, "durable"), Keep: 1, Async: true, AsyncMemory: len(data) + 1<<20}
	m, err := ckpt.Open(ctx, world, cfg)
	s := &managerSaver{ctx: ctx, manager: m, data: data, copy: make([]byte, len(data))}
	copy(s.copy, data) // its pages are there from now on
	if err == nil {
		err = m.Protect("data", &s.data)
	}
	return s, err
}

// prepare waits until the process is at rest, since the manager prepares by itself from its first Due.
func (s *managerSaver) prepare() {
	_, _, _ = s.manager.Due(s.ctx) // the save meets the same failure
	const look = 50 * time.Millisecond
	for range time.Minute / look {
		used := cpuTime()
		time.Sleep(look)
		if cpuTime()-used < look/10 {
			return
		}
	}
}

func (s *managerSaver) save() error { return s.manager.Save(s.ctx) }

func (s *managerSaver) rival() error {
	copy(s.copy, s.data)
	return nil
}

func (s *managerSaver) between() error { return s.manager.Wait(s.ctx) }

func (s *managerSaver) close() error { return s.manager.Close(s.ctx) }
