package pmix

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"go.uber.org/atomic"

	"github.com/railyard-mpi/railyard/internal/launch/pmi"
)

func init() { pmi.RegisterPMIx(open) }

// takenVariable names the rank that this process, or one from which it has its
// environment, has joined as. PMIx itself would let a child in as the same rank.
const takenVariable = "RAILYARD_LAUNCHER_PMIX"

// abortTimeout bounds the wait for the launcher's answer to an abort.
const abortTimeout = 5 * time.Second

var (
	claiming sync.Mutex // guards takenVariable

	errTaken = errors.New("this rank has joined its job already, in this process or in its parent, and can do so once: " +
		"to start a job of its own, a child process needs railyard run or an environment without PMIX_*")
)

func claim() error {
	claiming.Lock()
	defer claiming.Unlock()
	self := os.Getenv("PMIX_NAMESPACE") + ":" + os.Getenv(pmi.PMIxRankVariable)
	if os.Getenv(takenVariable) == self {
		return errTaken
	}
	return os.Setenv(takenVariable, self)
}

// A store is the launcher's key-value store, as libpmix gives it.
type store struct {
	lib  *library
	self proc
	// abandoned is why a call was left running, behind which later ones might wait.
	abandoned atomic.Error
}

func open(ctx context.Context) (_ pmi.Store, rank, size int, err error) {
	if err := claim(); err != nil {
		return nil, 0, 0, err
	}
	s := new(store)
	if s.lib, err = load(candidates()); err != nil {
		return nil, 0, 0, err
	}
	if err := s.call(ctx, "Init", func() error { return s.lib.check(s.lib.init(&s.self, nil, 0)) }); err != nil {
		return nil, 0, 0, err
	}
	var ranks uint32
	err = s.get(ctx, rankWildcard, keyJobSize, typeUint32, func(v *value) error {
		ranks = uint32(v.data[0]) // The supported machines are little-endian.
		return nil
	})
	if err != nil {
		return nil, 0, 0, err
	}
	return s, int(s.self.rank), int(ranks), nil
}

// call runs f, which blocks in C and cannot be interrupted. If ctx ends first f is
// left running, so after an error the caller reads nothing that f writes.
func (s *store) call(ctx context.Context, name string, f func() error) error {
	if err := s.abandoned.Load(); err != nil {
		return err
	}
	done := make(chan error, 1)
	go func() { done <- f() }()
	select {
	case err := <-done:
		if err != nil {
			return fmt.Errorf("PMIx %s: %w", name, err)
		}
		return nil
	case <-ctx.Done():
		err := fmt.Errorf("PMIx %s: %w", name, ctx.Err())
		s.abandoned.Store(err)
		return err
	}
}

func (s *store) Put(ctx context.Context, key string, data []byte) error {
	data = append([]byte{0}, data...) // so that no value is empty, or is the caller's
	return s.call(ctx, "Put", func() error {
		var pinner runtime.Pinner
		defer pinner.Unpin()
		pinner.Pin(&data[0])
		if err := s.lib.check(s.lib.put(scopeGlobal, key, &bytesValue{kind: typeBytes, bytes: &data[0], size: uintptr(len(data))})); err != nil {
			return err
		}
		return s.lib.check(s.lib.commit())
	})
}

// Barrier has the launcher bring every value to every node, in bulk.
func (s *store) Barrier(ctx context.Context) error {
	collect := &info{value: value{kind: typeBool, data: [3]uint64{1}}}
	copy(collect.key[:], keyCollect)
	return s.call(ctx, "Fence", func() error { return s.lib.check(s.lib.fence(nil, 0, collect, 1)) })
}

func (s *store) Get(ctx context.Context, rank int, key string, limit int) ([]byte, error) {
	var data []byte
	err := s.get(ctx, uint32(rank), key, typeBytes, func(v *value) error {
		// The kind says that v has this layout, and its bytes are C's until they are freed.
		b := (*bytesValue)(unsafe.Pointer(v))
		defer s.lib.free(uintptr(v.data[0]))
		if b.size == 0 || b.size-1 > uintptr(limit) {
			return fmt.Errorf("it has %d bytes, not from 1 to %d", b.size, limit+1)
		}
		data = bytes.Clone(unsafe.Slice(b.bytes, b.size)[1:])
		return nil
	})
	if err != nil {
		return nil, err
	}
	return data, nil
}

// get lends read a rank's value, if that is of the right kind.
func (s *store) get(ctx context.Context, rank uint32, key string, kind uint16, read func(*value) error) error {
	return s.call(ctx, "Get of "+key, func() error {
		var v *value
		if err := s.lib.check(s.lib.get(&proc{s.self.namespace, rank}, key, nil, 0, &v)); err != nil {
			return err
		}
		if v == nil {
			return errors.New("there is no value")
		}
		defer s.lib.free(uintptr(unsafe.Pointer(v))) // It came from malloc, and does not move.
		if v.kind != kind {
			return fmt.Errorf("it has the type %d instead of %d", v.kind, kind)
		}
		return read(v)
	})
}

// Abort is tried even beside a call that was abandoned.
func (s *store) Abort(code int, reason string) error {
	ctx, cancel := context.WithTimeout(context.Background(), abortTimeout)
	defer cancel()
	return new(store).call(ctx, "Abort", func() error { return s.lib.check(s.lib.abort(int32(code), reason, nil, 0)) })
}

func (s *store) Finalize(ctx context.Context) error {
	return s.call(ctx, "Finalize", func() error { return s.lib.check(s.lib.finalize(nil, 0)) })
}

// Close aborts, since PMIx has no way to hang up short of the process's end.
func (s *store) Close() error { return s.Abort(1, "a rank could not start") }
