package store

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"time"
)

// Never, as Config.FlushEvery, leaves checkpoints in the cache.
const Never = -1

// A Config says where and how checkpoints are kept. All ranks must give the same,
// but for Node, Domain, Logger, Progress and the paths themselves.
type Config struct {
	// Dir is the durable directory, which identifies the job. It is required.
	Dir string
	// Cache is node-local storage. If it is empty, checkpoints go straight to Dir.
	Cache string
	// Node names this rank's node; the host name by default.
	Node string
	// Domain names the node's failure domain, such as its rack; Node by default.
	Domain string
	// Scheme protects cached checkpoints: by default XOR, or Single in one domain.
	Scheme Scheme
	// SetSize is the most ranks that protect each other; 8 by default.
	SetSize int
	// Levels give some checkpoints another scheme or cache.
	Levels []Level
	// Keep is how many checkpoints stay, in the caches and in Dir; 2 by default.
	Keep int
	// FlushEvery has every Nth checkpoint copied to Dir: 10 by default, or Never.
	FlushEvery int
	// Window is the most ranks that flush or fetch at once; 64 by default.
	Window int
	// Rate limits flushing and fetching, in bytes a second for the job; 0 for no limit.
	Rate int64
	// Logger hears of what was skipped, rebuilt or weakened; nil for slog's default.
	Logger *slog.Logger
}

// A Level treats every Nth checkpoint differently.
type Level struct {
	Every  int
	Scheme Scheme
	Cache  string
}

// Errors to test for with errors.Is, on any rank. So can a syscall.Errno be.
var (
	ErrNoCheckpoint = errors.New("there has never been a checkpoint")
	ErrDamaged      = errors.New("damaged")
	ErrNewerFormat  = errors.New("newer format")
	ErrLocked       = errors.New("in use by a live job")
	ErrInvalid      = errors.New("invalid")
)

// A Store is one rank's view of the job's checkpoints. Its calls must not overlap.
type Store struct{}

// Open is collective. It makes the directory if need be, and locks it.
func Open(context.Context, Group, Config) (*Store, error) { return nil, errors.ErrUnsupported }

// Begin starts this rank's share of a checkpoint. It does not communicate, and
// leaves any failure for the Writer to report. Every rank must end its Writer
// with Commit or Abort.
func (*Store) Begin() *Writer { return nil }

// Restore is collective. It opens the newest checkpoint that is whole on every
// rank, moving, rebuilding and fetching as needed. The error is ErrNoCheckpoint
// if there never was one, and ErrDamaged if none is usable.
func (*Store) Restore(context.Context) (*Checkpoint, error) { return nil, errors.ErrUnsupported }

// Flush is collective. It returns when the newest checkpoint is in the durable
// directory, whatever FlushEvery says.
func (*Store) Flush(context.Context) error { return errors.ErrUnsupported }

// Close is collective. It flushes, unless FlushEvery is Never, and unlocks.
func (*Store) Close(context.Context) error { return errors.ErrUnsupported }

// A Writer is one rank's share of a checkpoint that is being written. Its first
// error stays, and fails Commit on every rank.
type Writer struct{}

// ID returns the number that the checkpoint will have: from 1, rising.
func (*Writer) ID() uint64 { return 0 }

// Put adds a file made of the given slices, one after another. They are written
// from where they lie, by Commit, and must not change until that returns. A name
// is any text up to 4 KiB, and meta is up to 64 KiB.
func (*Writer) Put(name string, meta []byte, data ...[]byte) error { return errors.ErrUnsupported }

// Create adds a file, and returns the stream that fills it until Commit.
func (*Writer) Create(name string, meta []byte) (io.Writer, error) { return nil, errors.ErrUnsupported }

// Commit is collective. It returns once the checkpoint would survive what its
// scheme promises. If it fails, the earlier checkpoints are as they were.
func (*Writer) Commit(context.Context) error { return errors.ErrUnsupported }

// Abort takes the place of Commit, and makes it fail on every rank with cause.
// It returns the error that they all get.
func (*Writer) Abort(_ context.Context, cause error) error { return cause }

// A Checkpoint is open for reading. Any rank may read any rank's files, at any
// time until Close, without the others' doing anything.
type Checkpoint struct {
	ID      uint64
	Time    time.Time
	Ranks   int     // of the job that wrote it
	Skipped []error // why each newer checkpoint was passed over
}

// A FileInfo describes a file of a checkpoint.
type FileInfo struct {
	Name string
	Meta []byte
	Size int64
}

// Files lists a rank's files, in the order in which they were added.
func (*Checkpoint) Files(_ context.Context, rank int) ([]FileInfo, error) {
	return nil, errors.ErrUnsupported
}

// Open opens a rank's file, or fails with fs.ErrNotExist. Its reads use ctx.
func (*Checkpoint) Open(_ context.Context, rank int, name string) (*File, error) {
	return nil, errors.ErrUnsupported
}

// Close is collective, and must come before the store's next call.
func (*Checkpoint) Close(context.Context) error { return errors.ErrUnsupported }

// A File reads verified bytes straight into the caller's slices.
type File struct {
	FileInfo
}

// ReadAt implements io.ReaderAt.
func (*File) ReadAt([]byte, int64) (int, error) { return 0, errors.ErrUnsupported }

// Halt asks the job that uses dir to save and stop.
func Halt(dir string) error { return errors.ErrUnsupported }

// HaltRequested reports whether Halt has been called. It costs one look at the directory.
func HaltRequested(dir string) bool { return false }

// ClearHalt withdraws the request, if there is one.
func ClearHalt(dir string) error { return errors.ErrUnsupported }
