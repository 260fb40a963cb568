package arrayfile

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/agreement"
	"github.com/railyard-mpi/railyard/internal/block"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/encoding/npy"
	"github.com/railyard-mpi/railyard/mpi"
)

// A call is one rank's side of one of the package's functions. Its methods are collective, and
// fail on every rank or on none, unless they say otherwise.
type call struct {
	disk
	ctx  context.Context
	comm *mpi.Comm // the call's own, so that its messages never meet the program's
	path string    // as the program gave it
	// element is the program's type.
	element *npy.Type
}

// A signature is what the ranks' calls must have in common.
type signature struct{ Op, Path, Element string }

// run makes sure that the ranks have come to the same call, and runs its body. op names the function.
func run[T any](ctx context.Context, d disk, c *mpi.Comm, op, path string, body func(*call) error) error {
	err := func() error {
		if c.RemoteSize() > 0 {
			return invalidf("the communicator is an intercommunicator; Merge makes one group of its two")
		}
		own, err := c.Dup(ctx)
		if err != nil {
			return err
		}
		defer own.Free() //nolint:errcheck // nothing else can have freed it
		own.SetName("arrayfile")
		k := &call{disk: d, ctx: ctx, comm: own, path: path}
		if err := k.begin(op, reflect.TypeFor[T](), layout.Of[T]()); err != nil {
			return err
		}
		return body(k)
	}()
	if err != nil {
		err = fmt.Errorf("%.200q: %w", path, err)
	}
	return agreement.Failed(c, "arrayfile."+op, err)
}

func (k *call) begin(op string, t reflect.Type, l *layout.Type) (err error) {
	own := signature{Op: op, Path: filepath.Clean(k.path)}
	switch {
	case slices.Contains(archives, k.extension()):
		err = invalidf("its name is that of an archive, and a file is either .npy or raw: unpack it, or use numpy.save and a name that ends in .npy")
	case l.Err != nil:
		err = invalidf("an element must hold no pointers: %w", l.Err)
	case l.Size == 0:
		err = invalidf("an element must have a size, and %v has none", t)
	default:
		k.element = npy.TypeOf(t)
		own.Element = k.element.String()
	}
	first, lost := mpi.BcastValue(k.ctx, k.comm, own, 0)
	switch {
	case lost != nil:
		return lost
	case err != nil:
	case own.Op != first.Op:
		err = invalidf("it has called %s, and rank 0 %s", own.Op, first.Op)
	case own.Path != first.Path:
		err = invalidf("its path is %.200q, and that of rank 0 is %.200q", own.Path, first.Path)
	case own.Element != first.Element:
		err = fmt.Errorf("%w: its elements are %.200s, and those of rank 0 are %.200s", mpi.ErrType, own.Element, first.Element)
	}
	return k.agree(err)
}

// agree returns the error of the first rank that has one.
func (k *call) agree(err error) error { return agreement.Agree(k.ctx, k.comm, err) }

// archives are the extensions of packed files, whose bytes would pass for raw elements.
var archives = []string{".npz", ".zip", ".gz", ".bz2", ".xz", ".zst"}

// extension returns that of the file's name, in lower case. It is not collective.
func (k *call) extension() string {
	return strings.ToLower(filepath.Ext(strings.TrimSpace(filepath.Clean(k.path))))
}

// isNumPy reports whether the file is in NumPy's format, and not raw. It is not collective.
func (k *call) isNumPy() bool { return k.extension() == ".npy" }

// checkBlock returns the geometry of a block that the program holds in a slice of a given length.
func (k *call) checkBlock(b Block, length int) (*block.Geometry, error) {
	g := block.GeometryOf(b)
	err := g.Check(uint32(k.element.Size))
	if err == nil && g.WithGhosts().Volume() != length {
		err = fmt.Errorf("the slice has %d elements, and its block has %d with its ghost cells", length, g.WithGhosts().Volume())
	}
	if err != nil {
		err = invalidf("%w", err)
	}
	return g, k.agree(err)
}
