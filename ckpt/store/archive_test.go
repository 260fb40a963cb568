package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt/store/internal/format"
)

func TestScavengeRebuildsWhatIsMissing(t *testing.T) {
	j := newJob(t, "aabcd", ReedSolomon).save(2).lose("ad")
	got, err := j.archive().Scavenge(t.Context())
	if err != nil || got.ID != 2 || !got.Copied {
		t.Fatalf("got %+v, %v", got, err)
	}
	equal(t, "rebuilt", got.Rebuilt, 0, 1, 4)
	if again, err := j.archive().Scavenge(t.Context()); err != nil || again.ID != 2 || again.Copied {
		t.Errorf("the second time: %+v, %v", again, err)
	}
	j.flip(j.find("container"), 0)
	if again, err := j.archive().Scavenge(t.Context()); err != nil || !again.Copied {
		t.Errorf("with the durable copy damaged: %+v, %v", again, err)
	}
	j.lose("bc").expect(2)
}

func TestScavengeOneNodeAfterAnother(t *testing.T) {
	j := newJob(t, "abcd", XOR).save(1).lose("b")
	if err := errors.Join(j.fs.Rename("/cache", "/away"), j.fs.Mkdir("/cache")); err != nil {
		t.Fatal(err)
	}
	for i, node := range []string{"a", "c", "d"} {
		if err := j.fs.Rename("/away/"+node, "/cache/"+node); err != nil {
			t.Fatal(err)
		}
		if got, err := j.archive().Scavenge(t.Context()); errors.Is(err, ErrDamaged) != (i < 2) || got.Copied != (i == 2) {
			t.Fatalf("on node %s: %+v, %v", node, got, err)
		}
		j.lose(node)
	}
	equal(t, "staged files", j.fs.files("/dir/scavenged"))
	j.expect(1)
}

func TestRepairRestoresLostNodesToTheBit(t *testing.T) {
	for scheme, lost := range map[Scheme]string{Partner: "a", XOR: "b", ReedSolomon: "ac"} {
		want := newJob(t, "aaabcd", scheme).save(1)
		j := want.fork()
		j.lose(lost)
		if list, _ := j.archive().List(t.Context()); list[0].Copies[0].Losses != 0 || len(list[0].Copies[0].Missing) == 0 {
			t.Errorf("%s: the loss does not show in %+v", scheme, list)
		}
		if got, err := j.archive().Repair(t.Context(), 1); err != nil || !got[0].Sound() {
			t.Fatalf("%s: %+v, %v", scheme, got, err)
		}
		for _, path := range want.fs.files("/") {
			if n := j.fs.find(path); n == nil || !bytes.Equal(n.data, want.fs.find(path).data) {
				t.Errorf("%s: %s differs", scheme, path)
			}
		}
	}
}

func TestTheCacheAndTheDirectoryRepairEachOther(t *testing.T) {
	j := newJob(t, "abc", Single)
	j.cfg.FlushEvery, j.cfg.Window = 1, 1
	j.save(1).flip(j.find("container-0"), 0)
	j.flip(j.find("rank-2.data"), 0)
	if got, err := j.archive().Repair(t.Context(), All); err != nil || !got[0].Sound() || len(got[0].Repaired) != 2 {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestRepairLeavesAloneWhatItCannotMend(t *testing.T) {
	j := newJob(t, "abc", XOR).save(1).lose("ab")
	before := j.fs.files("/")
	if got, err := j.archive().Repair(t.Context(), All); err != nil || !strings.Contains(got[0].Unusable, "rank 0") {
		t.Errorf("got %+v, %v", got, err)
	}
	for _, path := range before {
		j.find(path)
	}
}

func TestPruneCountsOnlyWholeCheckpoints(t *testing.T) {
	j := newJob(t, "ab", "")
	j.cfg.Keep = 9
	j.save(4).flip(j.find("00000004", "rank-0"), 0)
	if _, err := j.archive().Prune(t.Context(), 0); !errors.Is(err, ErrInvalid) {
		t.Errorf("keeping none gave %v", err)
	}
	if removed, err := j.archive().Prune(t.Context(), 1); err != nil || len(removed) != 2 {
		t.Errorf("removed %q, %v", removed, err)
	}
	equal(t, "kept", j.kept(true), 4, 3)
	c, err := j.archive().Open(t.Context(), Newest)
	if err != nil || c.ID != 3 || len(c.Skipped) != 1 {
		t.Fatalf("opened %+v, %v", c, err)
	}
	if err := errors.Join(checkFiles(t.Context(), c, 0), c.Close(t.Context()), c.Close(t.Context())); err != nil { // a second Close does nothing
		t.Error(err)
	}
}

func TestANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	j := newJob(t, "ab", "").save(2)
	for _, file := range format.ManifestFiles() {
		data := j.fs.find(filepath.Join(filepath.Dir(j.find("00000002")), file)).data
		data[8]++
		binary.LittleEndian.PutUint32(data[len(data)-4:], format.Sum(data[:len(data)-4]))
	}
	j.fails(restoring(), ErrNewerFormat, "checkpoint 2", fmt.Sprint("version ", format.Version+1))
	j.save(3)
	if _, err := j.archive().Prune(t.Context(), 1); err != nil {
		t.Fatal(err)
	}
	j.find("00000002", "rank-0.data")
}

func TestExtractStaysInItsDirectory(t *testing.T) {
	c, err := newJob(t, "a", "").save(1).archive().Open(t.Context(), 1)
	if err != nil {
		t.Fatal(err)
	}
	to, all := t.TempDir(), func(int, FileInfo) bool { return true }
	paths, err := c.Extract(t.Context(), to, all)
	if err != nil || len(paths) != 4 || paths[3] != to+"/rank-0/%2E.%2F%00%C3%A9%2F3" {
		t.Fatalf("got %q, %v", paths, err)
	}
	if _, err := c.Extract(t.Context(), to, all); !errors.Is(err, os.ErrExist) {
		t.Errorf("the second time gave %v", err)
	}
	if got, _ := os.ReadFile(paths[3]); !bytes.Equal(got, stateOf(1, 0)[3]) {
		t.Error("the bytes differ")
	}
}
