package arrayfile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

// A disk is how a rank reaches the file's contents. Tests have their own.
type disk struct {
	// chunk is how many bytes are written or read at a time, at multiples of that in the file.
	chunk int
	open  func(path string, flag int) (file, error)
}

type file interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Stat() (fs.FileInfo, error)
	Sync() error
}

// host has chunks that are whole stripes or blocks of the usual parallel file systems, so that no
// two ranks contend for one.
var host = disk{chunk: 8 << 20, open: func(path string, flag int) (file, error) {
	f, err := os.OpenFile(path, flag, 0)
	if err != nil {
		return nil, err
	}
	return f, nil
}}

// withoutPath takes out of an error the temporary name, which would mean nothing to its reader.
func withoutPath(err error) error {
	if e, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", e.Op, e.Err)
	}
	return err
}

// unseen explains that a rank cannot open what rank 0 has.
func unseen(err error) error {
	return fmt.Errorf("it does not see the file that rank 0 does, so use a file system that all ranks share: %w", withoutPath(err))
}
