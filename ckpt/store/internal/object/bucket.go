// Package object makes a disk.FS of a bucket in an object store. It links no client of
// any store: a driver that the program imports provides the Bucket.
package object

import (
	"context"
	"io"
	"sync"
	"time"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/fault"
)

// A Bucket is a driver's side of an object store. It is safe for concurrent use.
//
// Each call retries what is worth retrying, and ends when its context does or the server has
// stalled. An error is fs.ErrNotExist only if the server has said that there is no such
// object, and fs.ErrExist only if it has refused a conditional write.
type Bucket interface {
	Stat(ctx context.Context, key string) (Info, error)
	// Get streams a range that lies within an object, or for a length of ToEnd the rest of it.
	Get(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	// Put makes an object of all that body gives. If body fails, it makes none.
	Put(ctx context.Context, key string, body io.Reader, how PutOptions) error
	Delete(ctx context.Context, key string) error
	// List returns one page of the keys with a prefix, and the token of the next, which is
	// empty after the last. Unless deep is set, a folder stands for the keys below it.
	List(ctx context.Context, prefix string, deep bool, token []byte) (page []Info, next []byte, err error)
	// Abort clears the unfinished uploads to keys with a prefix.
	Abort(ctx context.Context, prefix string) error
	// HangUp ends the connections that are idle.
	HangUp()
}

// ToEnd is the length that asks Get for the rest of an object.
const ToEnd = -1

// An Info describes an object, or a folder, whose key ends in a slash.
type Info struct {
	Key      string
	Size     int64
	Modified time.Time // by the server's clock
}

// PutOptions say how an object is written.
type PutOptions struct {
	IfAbsent bool  // the write is conditional on there being no such object
	PartSize int64 // for a body that may be long; 0 for one that is in memory
}

// A Driver opens the bucket of an address.
type Driver func(context.Context, Address) (Bucket, error)

// AnyScheme is what a driver registers for to get the schemes that no other has.
const AnyScheme = ""

var drivers sync.Map // of Driver, by scheme

// Register is called by a driver's package as it is imported.
func Register(scheme string, d Driver) { drivers.Store(scheme, d) }

func driverFor(scheme, name string) (Driver, error) {
	for _, key := range []string{scheme, AnyScheme} {
		if d, ok := drivers.Load(key); ok {
			return d.(Driver), nil
		}
	}
	const home = "github.com/railyard-mpi/railyard/ckpt/store/"
	imports := `"` + home + `gocloud" and the package of gocloud.dev/blob for that scheme`
	if scheme == "s3" {
		imports = `"` + home + `s3"`
	}
	return nil, fault.Invalid("%s is a URL, and this program has no driver for it: import _ %s, or give the path at which that storage is mounted", name, imports)
}
