package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/contents"
	"github.com/railyard-mpi/railyard/internal/launch/console"
	"github.com/railyard-mpi/railyard/internal/wholefile"
)

// An extraction is one run of ckpt extract.
type extraction struct {
	archiveCall
	from  *store.Checkpoint
	notes io.Writer

	rank             int
	name, to         string
	oneRank, oneName bool
	data             bool
}

func ckptExtractCommand() *cobra.Command {
	var (
		id  uint64 = store.Newest
		x   extraction
		cmd *cobra.Command
	)
	cmd = archiveCommand("extract", "Copy verified data or files out of a checkpoint", func(c archiveCall) (err error) {
		x.archiveCall, x.notes = c, cmd.ErrOrStderr()
		x.oneRank, x.oneName = cmd.Flags().Changed("rank"), cmd.Flags().Changed("name")
		if x.to == "" && (!x.oneName || c.asJSON) {
			return usageError{errors.New("give --to DIR, or --name to print one variable or file")}
		}
		if strings.HasPrefix(x.to, "~/") {
			return usageError{fmt.Errorf("--to %s begins with ~, which only a shell expands: give the whole path", x.to)}
		}
		x.from, err = c.Open(c.ctx, id)
		if err != nil {
			return err
		}
		defer x.from.Close(c.ctx)
		for _, why := range x.from.Skipped {
			fmt.Fprintln(x.notes, "skipped", why)
		}
		paths, err := x.run()
		if c.asJSON {
			return errors.Join(err, writeJSON(c.out, append([]string{}, paths...)))
		}
		for _, path := range paths {
			fmt.Fprintln(c.out, path)
		}
		return err
	})
	cmd.Long = cmd.Short + `.

A name is one that the program protected, or that of a stored file; show lists
both. Arrays and numbers come as NumPy's .npy, with the ranks' blocks or lists
put together, and other values as JSON. Nothing is overwritten.`
	cmd.Example = `  railyard ckpt extract --name plate --to plate.npy DIR
  railyard ckpt extract --data --to out DIR
  railyard ckpt extract --rank 2 --name data/grid DIR > grid.bin`
	cmd.Flags().Var(decimal[uint64]{&id}, "id", "the checkpoint; by default the newest that is whole")
	cmd.Flags().Var(decimal[int]{&x.rank}, "rank", "only this rank's files, or its share of a variable")
	cmd.Flags().StringVar(&x.name, "name", "", "only the variable or the file of this name")
	cmd.Flags().StringVar(&x.to, "to", "", "write into `DIR`, or one variable to a name such as plate.npy, and not to standard output")
	cmd.Flags().BoolVar(&x.data, "data", false, "the program's variables, and not the stored files")
	return cmd
}

// run returns the paths that it has written.
func (x *extraction) run() ([]string, error) {
	switch {
	case x.data:
		return x.extractVariables()
	case !x.oneName:
		return x.extractFiles()
	}
	stored, err := x.storedFiles()
	if err != nil {
		return nil, err
	}
	if len(stored) == 0 {
		return x.extractVariables()
	}
	items, _ := ckpt.InternalItems(x.ctx, x.from, x.rank) // the file is worth having without them
	if slices.ContainsFunc(items, func(it contents.Item) bool { return it.Name == x.name }) {
		fmt.Fprintf(x.notes, "railyard: %q is taken for the stored file; --data gives the variable of that name\n", x.name)
	}
	switch extension := x.fileExtension(); {
	case extension == "":
		return x.extractFiles()
	case extension == ".npy" || extension == ".json":
		return nil, usageError{fmt.Errorf("%.100q is a stored file, and is not written as %s: give the name that the program protected", x.name, extension)}
	case len(stored) > 1:
		return nil, x.tooMany(len(stored))
	}
	if err := wholefile.WriteNew(x.to, func(f *os.File) error { return x.copyFile(f, stored[0]) }); err != nil {
		return nil, err
	}
	return []string{x.to}, nil
}

// ranks returns the ranks whose files or variables are wanted.
func (x *extraction) ranks() (first, end int) {
	if x.oneRank {
		return x.rank, x.rank + 1
	}
	return 0, x.from.Ranks
}

// storedFiles returns those of the wanted ranks that have a stored file of the name.
func (x *extraction) storedFiles() (ranks []int, _ error) {
	first, end := x.ranks()
	for rank := first; rank < end; rank++ {
		switch _, err := x.from.Open(x.ctx, rank, x.name); {
		case err == nil:
			ranks = append(ranks, rank)
		case !errors.Is(err, fs.ErrNotExist) && ranks == nil:
			return nil, err
		}
	}
	return ranks, nil
}

// copyFile writes a rank's stored file of the name.
func (x *extraction) copyFile(w io.Writer, rank int) error {
	f, err := x.from.Open(x.ctx, rank, x.name)
	if err == nil {
		_, err = io.Copy(w, io.NewSectionReader(f, 0, f.Size))
	}
	return err
}

func (x *extraction) extractFiles() ([]string, error) {
	if x.to == "" {
		return nil, x.copyFile(x.out, x.rank)
	}
	paths, err := x.from.Extract(x.ctx, x.to, func(r int, f store.FileInfo) bool {
		return (!x.oneRank || r == x.rank) && (!x.oneName || f.Name == x.name)
	})
	if err == nil && len(paths) == 0 && (x.oneRank || x.oneName) {
		err = fmt.Errorf("checkpoint %d: %w", x.from.ID, os.ErrNotExist)
	}
	return paths, err
}

// An export is one file's worth of a variable.
type export struct {
	*contents.Variable
	folder string // for its rank, or "" if it is the whole job's
}

func (x *extraction) extractVariables() (paths []string, _ error) {
	exports, err := x.chooseExports()
	if err != nil {
		return nil, err
	}
	if x.to == "" {
		return nil, x.print(exports)
	}
	toFile, err := x.namesTheResult(exports)
	if err != nil {
		return nil, err
	}
	for _, e := range exports {
		path := x.to
		if !toFile {
			path = filepath.Join(x.to, e.folder, wholefile.Escape(e.Name)+e.Extension())
		}
		if err := wholefile.WriteNew(path, func(f *os.File) error { return x.write(e, f) }); err != nil {
			return paths, err
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// chooseExports returns what the flags ask for, which is at least one thing.
func (x *extraction) chooseExports() (exports []export, _ error) {
	var catalog contents.Catalog
	first, end := x.ranks()
	for rank := first; rank < end; rank++ {
		items, err := ckpt.InternalItems(x.ctx, x.from, rank)
		if err != nil {
			return nil, err
		}
		catalog.Add(slices.DeleteFunc(items, func(it contents.Item) bool { return x.oneName && it.Name != x.name }))
	}
	for _, v := range catalog.Variables {
		switch err := v.Exportable(); {
		case err != nil && x.oneName && len(catalog.Variables) == 1:
			return nil, fmt.Errorf("checkpoint %d, %.100q: %w", x.from.ID, v.Name, err)
		case err != nil:
			fmt.Fprintf(x.notes, "skipped %.100q: %v\n", v.Name, err)
		case v.Shared || v.Global() && !x.oneRank:
			exports = append(exports, export{v, ""})
		default:
			for _, it := range v.Items {
				if !x.oneRank || it.Rank == x.rank {
					exports = append(exports, export{v.Of(it.Rank), "rank-" + strconv.Itoa(it.Rank)})
				}
			}
		}
	}
	switch {
	case exports != nil:
		return exports, nil
	case x.oneName:
		return nil, fmt.Errorf("checkpoint %d, %.100q: %w, and nor does a variable: railyard ckpt show lists the names", x.from.ID, x.name, os.ErrNotExist)
	}
	return nil, fmt.Errorf("checkpoint %d has no variables with data: without --data, extract writes its files", x.from.ID)
}

// fileExtensions are those by which --to names a file, and not a directory.
var fileExtensions = []string{".npy", ".json", ".bin", ".out", ".txt", ".log", ".csv", ".dat", ".raw"}

// fileExtension returns the extension of --to, or "" if that names a directory.
func (x *extraction) fileExtension() string {
	extension := strings.ToLower(filepath.Ext(strings.TrimSpace(x.to)))
	if info, err := os.Stat(x.to); err == nil && info.IsDir() || !slices.Contains(fileExtensions, extension) {
		return ""
	}
	return extension
}

func (x *extraction) tooMany(files int) error {
	return usageError{fmt.Errorf("%d files cannot all be %s: choose with --name and --rank, or give a directory", files, x.to)}
}

// namesTheResult reports whether --to is the name of the one file that the exports make.
func (x *extraction) namesTheResult(exports []export) (bool, error) {
	switch e, extension := exports[0], x.fileExtension(); {
	case extension == "":
		return false, nil
	case len(exports) > 1:
		return false, x.tooMany(len(exports))
	case e.Extension() != extension && e.Kind != contents.File && e.Kind != contents.Output:
		return false, usageError{fmt.Errorf("the %s %.100q is written as %s, and not as %s", e.Kind, e.Name, e.Extension(), extension)}
	}
	return true, nil
}

// print writes the first export to standard output.
func (x *extraction) print(exports []export) error {
	e := exports[0]
	if f, ok := x.out.(*os.File); ok && e.IsArray() && console.IsTerminal(f) {
		return usageError{errors.New("an array is not for a terminal: give --to, or send the output to a file")}
	}
	if len(exports) > 1 {
		fmt.Fprintf(x.notes, "railyard: this is the %s of rank %d, the first of %d: --rank chooses, and --to DIR writes all\n", e.Kind, e.Items[0].Rank, len(exports))
	}
	return x.write(e, x.out)
}

func (x *extraction) write(e export, w io.Writer) error {
	err := e.Export(x.ctx, x.from, &reporter{ctx: x.ctx, w: w, name: e.Name, notes: x.notes})
	if err != nil {
		return fmt.Errorf("%.100q: %w", e.Name, err)
	}
	return nil
}

// A reporter passes writes on until its context ends, and says so after each GiB.
type reporter struct {
	ctx     context.Context
	w       io.Writer
	name    string
	notes   io.Writer
	written int64
}

func (r *reporter) Write(p []byte) (int, error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := r.w.Write(p)
	r.written += int64(n)
	if r.written>>30 > (r.written-int64(n))>>30 {
		fmt.Fprintf(r.notes, "extract %.100q: %s\n", r.name, byteCount(r.written))
	}
	return n, err
}
