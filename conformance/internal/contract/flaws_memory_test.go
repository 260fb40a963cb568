package contract_test

import (
	"bytes"
	"errors"
	"syscall"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/conformance/internal/reference"
	"github.com/railyard-mpi/railyard/conformance/internal/rule"
)

var memoryFlaws = []flaw{
	{"ignores the offset", rule.Get, "memory-get", "are wrong", sound, func(b *broken) {
		b.get = func(rank int, buf []byte, key btl.Key, _ int64, token btl.Token) error {
			return b.Module.Memory().Get(rank, buf, key, 0, token)
		}
	}},
	{"checks no bounds", rule.BadAccess, "memory-bounds", "succeeded, despite a range outside", sound, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(buf[:cap(buf)], access)
		}
	}},
	{"checks no access", rule.BadAccess, "memory-access", "only readable", sound, func(b *broken) {
		b.register = func(buf []byte, _ btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(buf, btl.Readable|btl.Writable)
		}
	}},
	{"puts into a copy", rule.Put, "memory-put", "the peer's memory was wrong", sound, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(bytes.Clone(buf), access)
		}
	}},
	{"never deregisters", rule.Deregister, "memory-stale-key", "despite a stale key", sound, func(b *broken) { b.deregister = func(btl.Key) {} }},
	{"reads on after Deregister", rule.Revocable, "memory-revoked", "changed meanwhile", sound, func(b *broken) {
		var late func()
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			b.job.buf = buf
			return b.Module.Memory().Register(buf, access)
		}
		b.get = func(_ int, buf []byte, _ btl.Key, _ int64, token btl.Token) error {
			region := b.job.buf
			late = func() {
				copy(buf, region)
				b.sink.Done(token, nil)
			}
			return nil
		}
		b.poll = func() bool {
			read := late
			late = nil
			call(read)
			return b.Module.Poll() || read != nil
		}
	}},
	{"fails the path for a bad key", rule.BadKey, "memory-bad-key", "other than ScopeOperation", sound, func(b *broken) {
		b.done = func(token btl.Token, err error) { b.sink.Done(token, errors.Unwrap(err)) }
	}},
	{"lends a copy of the heap", rule.Register, "memory-heap", "memory was wrong", sound, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			return b.Module.Memory().Register(bytes.Clone(buf), access)
		}
	}},
	{"has one key for one buffer", rule.Register, "memory-overlap", "no such memory", sound, func(b *broken) {
		keys := make(map[*byte]btl.Key)
		b.register = func(buf []byte, access btl.Access) (key btl.Key, err error) {
			key, known := keys[&buf[0]]
			if !known {
				key, err = b.Module.Memory().Register(buf, access)
				keys[&buf[0]] = key
			}
			return key, err
		}
	}},
	{"fails the path for memory that it cannot serve", rule.Unservable, "memory-heap", "other than ScopeOperation", sound, func(b *broken) {
		b.register = func([]byte, btl.Access) (btl.Key, error) { return btl.Key{}, syscall.EFAULT }
	}},
	{"has room for a thousand transfers", rule.Queue, "memory-queue", "queue is full", sound, func(b *broken) {
		started := 0
		b.get = func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
			started++
			if started > 1000 {
				return errors.New("the queue is full")
			}
			return b.Module.Memory().Get(rank, buf, key, offset, token)
		}
	}},
	{"hands back the buffer of a Get that it refused", rule.Lent, "memory-bounds", "says was not lent", sound, func(b *broken) {
		b.get = func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
			if err := (&btl.Error{Scope: btl.ScopeOperation, Err: syscall.ERANGE}); len(buf) > 4096 {
				b.sink.Done(token, err)
				return err
			}
			return b.Module.Memory().Get(rank, buf, key, offset, token)
		}
	}},
	{"reports success for a Get that it abandons", rule.Transferred, "memory-fence", "are wrong", sound, func(b *broken) {
		b.get = func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
			if len(buf) == 1 {
				return b.Module.Memory().Get(rank, buf, key, offset, token)
			}
			b.reset = func(int) { b.sink.Done(token, nil) }
			return nil
		}
	}},
	{"does not wake for a transfer", rule.Wake, "wake-memory", "had not said so", sound, func(b *broken) {
		b.get = func(rank int, buf []byte, key btl.Key, offset int64, token btl.Token) error {
			b.wake = func() {}
			b.arm = func() bool { return false }
			return b.Module.Memory().Get(rank, buf, key, offset, token)
		}
	}},
	{"lets a Put land after Deregister", rule.FailedPut, "memory-late-put", "after Deregister", reference.Options{Delivery: btl.Sound, Private: true}, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			b.deregister = func(btl.Key) { b.polling = func() { buf[0] = 1 } }
			return b.Module.Memory().Register(buf, access)
		}
	}},
	{"numbers its keys alike on each rail", rule.OthersKey, "memory-other-rail", "another rail's region", reference.Options{Rails: 2}, func(b *broken) {
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			if b.job.flag.Swap(true) {
				return b.job.key, nil
			}
			var err error
			b.job.key, err = b.Module.Memory().Register(buf, access)
			return b.job.key, err
		}
	}},
	{"allocates memory that was used", rule.Alloc, "memory-alloc", "not that many zeros", sound, func(b *broken) {
		b.alloc = func(size int) ([]byte, error) { return bytes.Repeat([]byte{1}, size), nil }
	}},
	{"unmaps what is freed", rule.Mapped, "memory-alloc", "after Free and Close", sound, func(b *broken) {
		b.alloc = func(size int) ([]byte, error) {
			return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
		}
		b.free = func(buf []byte) error { return syscall.Mprotect(buf, syscall.PROT_NONE) }
	}},
	{"frees with no regard for other calls", rule.FreeOverlaps, "memory-free", "being changed", sound, func(b *broken) {
		b.free = func([]byte) error {
			b.job.flag.Store(true)
			defer b.job.flag.Store(false)
			time.Sleep(time.Millisecond)
			return nil
		}
		b.register = func(buf []byte, access btl.Access) (btl.Key, error) {
			time.Sleep(time.Microsecond)
			if b.job.flag.Load() {
				return btl.Key{}, errors.New("the table is being changed")
			}
			return b.Module.Memory().Register(buf, access)
		}
	}},
	{"frees a neighbour too", rule.Free, "memory-alloc", "allocated and freed", sound, func(b *broken) {
		var all [][]byte
		b.alloc = func(size int) ([]byte, error) {
			buf, err := b.Module.Memory().Alloc(size)
			all = append(all, buf)
			return buf, err
		}
		b.free = func([]byte) error {
			clear(all[0])
			return nil
		}
	}},
}
