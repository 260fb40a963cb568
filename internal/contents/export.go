package contents

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/value"
)

// Extension returns the end of a name for the file that Export writes.
func (f Form) Extension() string {
	switch {
	case f.IsArray():
		return ".npy"
	case f.Kind == Encoded:
		return ".json"
	case f.Kind == Output:
		return ".out"
	}
	return ".bin"
}

// Exportable returns the reason, if there is one, why the checkpoint has no data to export.
func (v *Variable) Exportable() error {
	switch first := v.Items[0]; {
	case first.File != "":
		return nil
	case v.Kind == Output:
		return fmt.Errorf("it is a LargeOutput, of which the checkpoint has only the length: it is the first %d bytes of %q", first.Length, first.Path)
	case v.Kind == "window":
		return errors.New("it is a window, whose memory is in a protected variable or in the files named region/..., which show lists")
	}
	return fmt.Errorf("it is a %s, which has no data", v.Kind)
}

// Export writes a variable: an array or a plain value as .npy, any other value as JSON, and a file
// as it is. Unless the variable is global, that is its first item. It takes a bounded amount of memory.
func (v *Variable) Export(ctx context.Context, c *store.Checkpoint, w io.Writer) error {
	if err := v.Exportable(); err != nil {
		return err
	}
	if v.IsArray() {
		return v.writeArray(ctx, c, w, chunkSize)
	}
	f, err := v.Items[0].open(ctx, c)
	if err != nil {
		return err
	}
	data := io.NewSectionReader(f, 0, f.Size)
	if v.Kind != Encoded {
		_, err := io.CopyBuffer(struct{ io.Writer }{w}, data, make([]byte, readSize))
		return err
	}
	shape, _ := layout.ParseShape(v.Spelling) // without one, the value says less about itself
	return value.WriteJSON(w, data, shape)
}
