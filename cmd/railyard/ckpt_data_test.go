package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/railyard-mpi/railyard/arrayfile"
	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/encoding/layout"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
	"github.com/railyard-mpi/railyard/mpi"
	"github.com/railyard-mpi/railyard/mpi/mpitest"
)

type savedParticle struct {
	Kind int8
	_    int16
	At   [2]float64
}

const hostileName = "../\x1b[2J\u009b\t\xff"

// savedJob returns the directory of a job of four ranks that has saved one of everything. In the
// other directory, the job has written its arrays itself.
func savedJob(t *testing.T) (dir, results string) {
	t.Helper()
	dir, results = t.TempDir(), t.TempDir()
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		m, err := ckpt.Open(ctx, world, ckpt.Config{Dir: dir, Compress: true})
		if err != nil {
			return err
		}
		me := world.Rank()
		b := ckpt.Block{Global: []int{4, 6}, Offset: []int{me / 2 * 2, me % 2 * 3}, Size: []int{2, 3}, Ghost: []int{1, 1}}
		plate := slices.Repeat([]float32{-1}, 4*5)
		for i := range 6 {
			plate[(1+i/3)*5+1+i%3] = float32((b.Offset[0]+i/3)*6 + b.Offset[1] + i%3)
		}
		particles := make([]savedParticle, me)
		for i := range particles {
			copy(layout.BytesAt(&particles[i]), "padding!")
			particles[i].Kind, particles[i].At = int8(me), [2]float64{float64(i), 0.5}
		}
		state := struct {
			Names map[int]string
			First *savedParticle
			Rates []float64
			Since time.Time
		}{map[int]string{me: hostileName}, &savedParticle{Kind: 3}, []float64{0.5, math.Inf(1)}, time.Unix(5, 0).UTC()}
		log, err := m.Output("log", filepath.Join(results, fmt.Sprint("log", me)))
		if err != nil {
			return err
		}
		_, largeErr := m.LargeOutput("movie", filepath.Join(results, fmt.Sprint("movie", me)))
		fmt.Fprintln(log, "line of rank", me)
		return errors.Join(largeErr, m.ProtectBlock("plate", &plate, b), ckpt.ProtectList(m, "particles", &particles, nil),
			m.ProtectShared("step", new(int64(12))), m.Protect("own", new(make([]uint16, 2+me))), m.Protect("state", &state),
			m.ProtectShared("journal", &[]byte{1}), m.ProtectShared(hostileName, new(true)), m.Protect("world", world),
			m.ProtectFile("notes", func(w io.Writer) error { _, err := fmt.Fprint(w, "notes ", me); return err }, func(io.Reader) error { return nil }),
			m.Save(ctx), m.Close(ctx),
			arrayfile.Write(ctx, world, filepath.Join(results, "plate.npy"), plate, b),
			arrayfile.WriteList(ctx, world, filepath.Join(results, "particles.npy"), particles))
	}, mpitest.Options(mpi.WithLogLevel(slog.LevelError)))
	return dir, results
}

// ckptTool runs railyard ckpt in this process. An error's text comes after the notes.
func ckptTool(t *testing.T, args ...string) (out, notes string) {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := ckptCommand()
	cmd.SilenceUsage = true
	cmd.SetArgs(args)
	cmd.SetOut(&stdout)
	cmd.SetErr(&stderr)
	_ = cmd.ExecuteContext(t.Context()) // it prints the error
	return stdout.String(), stderr.String()
}

func contentsOf(t *testing.T, path ...string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func wantLines(t *testing.T, text string, lines ...string) {
	t.Helper()
	for _, line := range lines {
		if !strings.Contains(regexp.MustCompile(` +`).ReplaceAllString(text, " "), line+"\n") {
			t.Errorf("this lacks the line %s\n%s", line, text)
		}
	}
}

func TestShowGivesNamesTypesAndShapes(t *testing.T) {
	t.Parallel()
	dir, _ := savedJob(t)
	text, _ := ckptTool(t, "show", dir)
	wantLines(t, text, `"plate" block 0-3 4 x 6 float32`, `"particles" list 0-3 6 struct{Kind int8; _ int16; At [2]float64}`,
		`"step" shared plain value 0-3 - int64`, `"own" slice 0-3 2 to 5 each uint16`, `"notes" file 0-3 - -`, `"world" communicator 0-3 - -`,
		`Rates []float64; Since marshaled(Time)}`)
	asJSON, _ := ckptTool(t, "show", "--json", dir)
	var report struct{ Variables []variableReport }
	if err := json.Unmarshal([]byte(asJSON), &report); err != nil {
		t.Fatal(err)
	}
	plate := report.Variables[0]
	if diff := cmp.Diff([]any{[]int{4, 6}, shareReport{Rank: 3, Shape: []int{2, 3}, Offset: []int{2, 3}, Ghost: []int{1, 1}}}, []any{plate.Shape, plate.Ranks[3]}); diff != "" {
		t.Error(diff)
	}
	for _, control := range []string{"\x1b", "\u009b", "\xff"} {
		if strings.Contains(text+asJSON, control) {
			t.Errorf("a terminal would get %q", control)
		}
	}
}

func TestExtractTakesTheProtectedName(t *testing.T) {
	t.Parallel()
	dir, results := savedJob(t)
	for _, test := range []struct{ args, ending, note string }{
		{"--name plate", contentsOf(t, results, "plate.npy"), ""},
		{"--name particles", contentsOf(t, results, "particles.npy"), ""},
		{"--name plate --rank 3", string(layout.Bytes([]float32{15, 16, 17, 21, 22, 23})), ""},
		{"--name step --rank 2", "\n\x0c\x00\x00\x00\x00\x00\x00\x00", ""},
		{"--name data/step", "\x0c\x00\x00\x00\x00\x00\x00\x00", ""},
		{"--name notes", "notes 0", "rank 0, the first of 4"},
		{"--name log --rank 1", "line of rank 1\n", ""},
		{"--name state --rank 1", `{"Names":{"1":"../\u001b[2J\u009b\u0009\udcff"},"First":{"Kind":3,"At":[0,0]},"Rates":[0.5,"+Inf"],"Since":"1970-01-01T00:00:05Z"}` + "\n", ""},
		{"--name journal", "", "--data gives the variable"},
		{"--name journal --data", "\n\x01", ""},
		{"--name movie", "", "only the length"},
		{"--name world", "", "has no data"},
		{"--name Plate", "", "show lists the names"},
		{"--name plate --rank 4", "", "only 4 ranks"},
		{"--name own --to " + filepath.Join(results, "own.npy"), "", "4 files cannot all be"},
		{"--name state --rank 0 --to " + filepath.Join(results, "state.npy"), "", "is written as .json"},
		{"--name plate --to " + filepath.Join(results, "particles.npy"), "", "file exists"},
		{"--name plate --to " + filepath.Join(results, "plate.txt"), "", "is written as .npy"},
		{"--name log --rank 1 --to " + filepath.Join(results, "run.log"), "/run.log\n", ""},
		{"--name data/step --to " + filepath.Join(results, "step.bin"), "/step.bin\n", ""},
		{"--name data/own --to " + filepath.Join(results, "own.bin"), "", "4 files cannot all be"},
		{"--name data/step --to " + filepath.Join(results, "step.npy"), "", "is a stored file"},
		{"--name journal --to " + filepath.Join(results, "journal.npy"), "", "--data gives the variable"},
		{"--name plate --to ~/plate.npy", "", "only a shell expands"},
	} {
		out, notes := ckptTool(t, append([]string{"extract", dir}, strings.Fields(test.args)...)...)
		if !strings.HasSuffix(out, test.ending) || !strings.Contains(notes, test.note) || test.note == "" && notes != "" {
			t.Errorf("%s gave %q\n%s", test.args, out, notes)
		}
	}
}

// It is not parallel, since the umask is the process's.
func TestExtractedFilesStayInTheirDirectoryAndFollowTheUmask(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o027))
	dir, _ := savedJob(t)
	out := t.TempDir()
	listed, _ := ckptTool(t, "extract", "--data", "--to", out, dir)
	wantLines(t, strings.ReplaceAll(listed, out, "out"), "out/plate.npy", "out/step.npy", "out/%2E.%2F%1B%5B2J%C2%9B%09%FF.npy",
		"out/rank-3/own.npy", "out/rank-0/state.json", "out/rank-1/notes.bin", "out/rank-2/log.out")
	stored, _ := ckptTool(t, "extract", "--name", "data/step", "--to", out, dir)
	one, _ := ckptTool(t, "extract", "--name", "plate", "--to", filepath.Join(out, "one.npy"), dir)
	wantLines(t, strings.ReplaceAll(stored+one, out, "out"), "out/rank-0/data%2Fstep", "out/one.npy")
	for _, path := range strings.Fields(listed + stored + one) {
		if info, err := os.Stat(path); err != nil || info.Mode() != 0o640 {
			t.Errorf("%s: %v, %v", path, info, err)
		}
	}
}

func TestTheFixturesShowAndExtractAsFarAsTheySay(t *testing.T) {
	t.Parallel()
	for _, version := range []string{"version1", "version2"} {
		dir, values := t.TempDir(), t.TempDir()
		if err := errors.Join(os.CopyFS(dir, os.DirFS("../../ckpt/testdata/"+version)), os.CopyFS(values, os.DirFS("../../ckpt/testdata/"+version+"-values"))); err != nil {
			t.Fatal(err)
		}
		text, _ := ckptTool(t, "show", dir)
		wantLines(t, text, `"cells" block 0-1 4 x 3 int64`, `"step" shared plain value 0-1 - int64`, `"window" window 0-1 - int64`)
		var want []int64
		for i := range int64(12) {
			want = append(want, (i/3+5)*1_000_000+i%3+5)
		}
		cells, notes := ckptTool(t, "extract", "--name", "cells", dir)
		if !strings.Contains(cells, "'<i8'") || !bytes.HasSuffix([]byte(cells), layout.Bytes(want)) {
			t.Errorf("%s: got %q\n%s", version, cells, notes)
		}
		net, notes := ckptTool(t, "extract", "--name", "net", values)
		if !json.Valid([]byte(net)) || !strings.Contains(net, `"Rows":[[1.5,"-Inf"],null,[3]],"Counts":{"a":[0,-1,300,-9223372036854775808],"b":[]},"Masks":[true,false],"Extra":[[7,65535],2],"Blob":"YmxvYg=="`) {
			t.Errorf("%s: got %s\n%s", version, net, notes)
		}
	}
}

func TestNumPyReadsWhatIsExtracted(t *testing.T) {
	testenv.Long(t)
	if err := exec.CommandContext(t.Context(), "python", "-c", "import numpy").Run(); err != nil {
		testenv.Unavailable(t, "it needs a python with NumPy in the PATH")
	}
	dir, _ := savedJob(t)
	cmd := exec.CommandContext(t.Context(), "python", "-c", `
import json, numpy as np
assert (np.load("plate.npy") == np.arange(24).reshape(4, 6)).all()
p = np.load("particles.npy")
assert p["Kind"].tolist() == [1, 2, 2, 3, 3, 3] and p["At"][:, 0].tolist() == [0, 0, 1, 0, 1, 2], p
assert np.load("step.npy").shape == () and np.load("step.npy") == 12
assert np.load("rank-3/own.npy").shape == (5,)
assert json.load(open("rank-1/state.json"))["Names"]["1"].encode("utf-8", "surrogateescape") == b"../\x1b[2J\xc2\x9b\t\xff"
`)
	cmd.Dir = t.TempDir()
	_, notes := ckptTool(t, "extract", "--data", "--to", cmd.Dir, dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s%s", err, notes, out)
	}
}

// The names of a checkpoint's folders have zeros before its number, which must not make it octal.
func TestNumbersAreDecimalAndMayHaveSpaces(t *testing.T) {
	t.Parallel()
	dir, _ := savedJob(t)
	for _, test := range []struct {
		args []string
		want string
	}{
		{[]string{"show", "--id", "00000010"}, "no checkpoint 10"},
		{[]string{"show", "--id", " 00000001 "}, "checkpoint 1, saved"},
		{[]string{"verify", "--id", "09"}, "no checkpoint"},
		{[]string{"extract", "--name", "own", "--id", "00000010"}, "no checkpoint 10"},
		{[]string{"extract", "--name", "own", "--rank", "010"}, "rank 10"},
		{[]string{"pin", "--id", "1, 08"}, "has checkpoint 8"},
		{[]string{"prune", "--keep", "0x1"}, "not a whole number"},
		{[]string{"bad", "--id", "1-3"}, "not a whole number"},
	} {
		if out, notes := ckptTool(t, append(test.args, dir)...); !strings.Contains(out+notes, test.want) {
			t.Errorf("%q gave %s%s", test.args, out, notes)
		}
	}
}
