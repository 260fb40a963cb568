package ckpt_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/mpi"
)

var newOutputsFixture = flag.String("outputs-fixture", "", "write a checkpoint of outputs to this new `directory`, to be kept under testdata")

// In this checkpoint each of two ranks has an Output and a LargeOutput of one line.
func TestTheFixtureOfOutputsStillRestores(t *testing.T) {
	writeLines := func(r *rank, dir, text string) {
		fmt.Fprintln(get(r.Output("log", filepath.Join(dir, fmt.Sprint("log-", r.me)))), text, "log", r.me)
		fmt.Fprintln(get(r.LargeOutput("movie", filepath.Join(dir, fmt.Sprint("movie-", r.me)))), text, "movie", r.me)
	}
	if *newOutputsFixture != "" {
		runJob(t, ckpt.Config{Dir: *newOutputsFixture}, 2, func(r *rank) {
			writeLines(r, "out", "saved")
			r.save()
		}, mpi.WithNode("a"))
	}
	l := newLogger(t, false)
	must(os.CopyFS(l.cfg.Dir, os.DirFS("testdata/version2-outputs")))
	l.write("movie-0", "saved movie 0\n")
	l.write("movie-1", "saved movie 1\nmore")
	runJob(t, l.cfg, 2, func(r *rank) {
		writeLines(r, l.dir, "dropped")
		r.restore()
		r.save()
	})
	equal("the files", map[string]string{
		"log-0": "saved log 0", "log-1": "saved log 1", "movie-0": "saved movie 0", "movie-1": "saved movie 1",
		"movie-1.old/0001-from-byte-14": "more",
	}, l.files())
}
