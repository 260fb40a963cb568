package ckpt_test

import (
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/internal/testing/sim"
	"github.com/railyard-mpi/railyard/mpi"
)

// A logger is a job that writes a header and then a line for each step. It saves after every
// second step, and ends with no save.
type logger struct {
	t     *testing.T
	cfg   ckpt.Config
	dir   string
	large bool
	// path returns the file of a rank within dir, or "" if it has none.
	path func(rank, ranks int) string
}

func newLogger(t *testing.T, large bool) *logger {
	t.Helper()
	l := &logger{t: t, cfg: fresh(t), dir: t.TempDir(), large: large}
	l.cfg.Keep = 5
	l.path = func(rank, _ int) string { return map[int]string{0: "log"}[rank] }
	return l
}

func (l *logger) declare(r *rank) (io.Writer, *int) {
	step, log := new(0), io.Discard
	if path := l.path(r.me, r.world.Size()); path != "" {
		declare := map[bool]func(string, string) (io.Writer, error){false: r.Output, true: r.LargeOutput}[l.large]
		log = get(declare("log", filepath.Join(l.dir, path)))
	}
	must(r.ProtectShared("step", step))
	get(io.WriteString(log, "header\n"))
	return log, step
}

// run goes on up to a step. The lines of this run begin with a letter of their own.
func (l *logger) run(ranks int, letter string, until int) {
	l.t.Helper()
	runJob(l.t, l.cfg, ranks, func(r *rank) {
		log, step := l.declare(r)
		get(r.Restore(r.ctx))
		for *step < until {
			*step++
			get(fmt.Fprintf(log, "%s%d\n", letter, *step))
			if *step%2 == 0 {
				r.save()
			}
		}
	})
}

// refuses checks that Restore fails, and changes no file.
func (l *logger) refuses(ranks int, more func(*rank), cause error, texts ...string) {
	l.t.Helper()
	before := l.files()
	runJob(l.t, l.cfg, ranks, func(r *rank) {
		l.declare(r)
		more(r)
		r.cannotRestore(cause, texts...)
	})
	equal("the files", before, l.files())
}

// files returns each file's lines, by its path within dir.
func (l *logger) files() map[string]string {
	files := make(map[string]string)
	must(fs.WalkDir(os.DirFS(l.dir), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			files[path] = strings.Join(strings.Fields(string(get(os.ReadFile(filepath.Join(l.dir, path))))), " ")
		}
		return err
	}))
	return files
}

func (l *logger) write(name, text string) {
	must(os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600))
}

func bothKinds(t *testing.T, test func(*logger)) {
	t.Helper()
	t.Parallel()
	t.Run("Output", func(t *testing.T) { test(newLogger(t, false)) })
	t.Run("LargeOutput", func(t *testing.T) { test(newLogger(t, true)) })
}

func TestAnOutputHasEachLineOnceAndNothingIsDestroyed(t *testing.T) {
	bothKinds(t, func(l *logger) {
		l.write("log", "unrelated")
		l.run(2, "a", 1) // it ends before its first checkpoint
		l.run(2, "b", 3)
		l.cfg.Async = true
		l.run(2, "c", 4)
		l.run(2, "d", 5)
		equal("the files", map[string]string{
			"log":                       "header b1 b2 c3 c4 d5",
			"log.old/0001-from-byte-0":  "unrelated",
			"log.old/0002-from-byte-0":  "header a1",
			"log.old/0003-from-byte-13": "b3",
		}, l.files())
	})
}

func TestAnOutputComesForwardAgainIfGoingBackSavedNothing(t *testing.T) {
	bothKinds(t, func(l *logger) {
		l.run(1, "a", 6)
		for _, resume := range []ckpt.Resume{ckpt.ResumeFrom(2), ckpt.ResumeFrom(1), ckpt.ResumeNever} {
			l.cfg.Resume = resume
			l.run(1, "b", map[ckpt.Resume]int{"2": 5, "1": 3, "never": 1}[resume])
			equal("the log", map[ckpt.Resume]string{"2": "header a1 a2 a3 a4 b5", "1": "header a1 a2 b3", "never": "header b1"}[resume], l.files()["log"])
		}
		l.cfg.Resume = ckpt.ResumeAuto
		l.run(1, "c", 7)
		equal("the log", "header a1 a2 a3 a4 a5 a6 c7", l.files()["log"])
	})
}

func TestAnOutputThatIsLostIsPutBackOrRefused(t *testing.T) {
	bothKinds(t, func(l *logger) {
		l.path = func(int, int) string { return "disk/log" }
		l.run(1, "a", 2)
		for _, harm := range []struct {
			text string
			do   func()
		}{
			{"has 7 bytes, and had 13", func() { l.write("disk/log", "header\n") }},
			{"has other contents", func() { l.write("disk/log", "header\na1\nA2\nand more") }},
			{"is missing", func() { must(os.RemoveAll(filepath.Join(l.dir, "disk"))) }},
		} {
			harm.do()
			if l.large {
				l.refuses(1, func(*rank) {}, ckpt.ErrMismatch, harm.text, "a new name")
				continue
			}
			l.run(1, "b", 3)
			equal("the log", "header a1 a2 b3", l.files()["disk/log"])
		}
	})
}

func TestAJobThatGoesOnFromAnothersDirectoryLeavesItsOutputAlone(t *testing.T) {
	l := newLogger(t, false)
	l.run(1, "a", 3)
	l.cfg.From, l.cfg.Dir = l.cfg.Dir, t.TempDir()
	l.path = func(int, int) string { return "branch" }
	l.run(1, "b", 3)
	equal("the files", map[string]string{"log": "header a1 a2 a3", "branch": "header a1 a2 b3"}, l.files())
}

func TestAJobThatGoesOnFromAnothersDirectoryIsRefusedThatJobsFiles(t *testing.T) {
	bothKinds(t, func(l *logger) {
		l.run(2, "a", 5)
		other := filepath.Join(t.TempDir(), "link")
		must(os.Symlink(l.cfg.Dir, other))
		l.cfg.From, l.cfg.Dir = other+"/./", t.TempDir()
		for _, resume := range []ckpt.Resume{ckpt.ResumeAuto, ckpt.ResumeFrom(1)} {
			l.cfg.Resume = resume
			l.refuses(2, func(*rank) {}, mpi.ErrInvalid, other, "a path or a working directory of its own")
		}
		l.path = func(int, int) string { return "" }
		l.refuses(3, func(r *rank) {
			if r.me == 2 {
				get(r.Output("another name", filepath.Join(l.dir, "log")))
			}
		}, mpi.ErrInvalid, "another name", other)

		// With a copy of its own it goes on, and does so again from its own checkpoint.
		l.path = func(rank, _ int) string { return map[int]string{0: "branch"}[rank] }
		l.write("branch", string(get(os.ReadFile(filepath.Join(l.dir, "log")))))
		l.run(2, "b", 4)
		l.cfg.Resume = ckpt.ResumeAuto
		l.run(2, "c", 5)
		equal("the logs", []string{"header a1 a2 a3 a4 a5", "header a1 a2 b3 b4 c5"}, []string{l.files()["log"], l.files()["branch"]})
	})
}

func TestAJobTakesThePathOfAnothersOutputOnceThatFileIsGone(t *testing.T) {
	l := newLogger(t, false)
	l.run(1, "a", 3)
	l.cfg.From, l.cfg.Dir = l.cfg.Dir, t.TempDir()
	must(os.Rename(filepath.Join(l.dir, "log"), filepath.Join(l.dir, "moved")))
	l.run(1, "b", 4)
	l.run(1, "c", 5)
	equal("the files", map[string]string{"moved": "header a1 a2 a3", "log": "header a1 a2 b3 b4 c5"}, l.files())
}

func TestOutputsOnAnotherNumberOfRanks(t *testing.T) {
	bothKinds(t, func(l *logger) {
		l.path = func(rank, _ int) string { return fmt.Sprint("log-", rank) }
		logs := func() []string {
			files := l.files()
			return []string{files["log-0"], files["log-1"], files["log-2"], files["log-3"]}
		}
		l.run(3, "a", 3)
		if !l.large {
			must(os.Remove(filepath.Join(l.dir, "log-2")))
		}
		l.run(1, "b", 4)
		equal("the logs", []string{"header a1 a2 b3 b4", "header a1 a2", "header a1 a2", ""}, logs())
		l.run(1, "c", 6)
		l.run(4, "d", 7)
		equal("the logs", []string{"header a1 a2 b3 b4 c5 c6 d7", "header a1 a2 d7", "header a1 a2 d7", "header d7"}, logs())
	})
}

func TestAnOutputFollowsItsPathToAnotherRank(t *testing.T) {
	l := newLogger(t, false)
	l.path = func(rank, ranks int) string { return map[int]string{ranks - 1: "log"}[rank] }
	l.run(3, "a", 3)
	l.run(2, "b", 5)
	l.run(4, "c", 7)
	l.path = func(rank, _ int) string { return map[int]string{1: "log"}[rank] }
	l.run(4, "d", 7)
	equal("the log", "header a1 a2 b3 b4 c5 c6 d7", l.files()["log"])
}

func TestAPathFromACheckpointIsNotWrittenToUnlessItIsLikeTheProgramsOwn(t *testing.T) {
	l := newLogger(t, false)
	l.path = func(rank, _ int) string { return []string{"log", "other"}[rank] }
	l.run(2, "a", 3)
	l.run(1, "b", 3)
	equal("the file of the rank that is gone", "header a1 a2 a3", l.files()["other"])
}

func TestARestoreThatFailsChangesNoOutput(t *testing.T) {
	l := newLogger(t, false)
	l.run(2, "a", 3)
	l.refuses(2, func(r *rank) {
		if r.me == 1 {
			must(r.Protect("new", new(1)))
		}
	}, ckpt.ErrMismatch, `"new"`)

	must(os.Symlink("log", filepath.Join(l.dir, "link")))
	l.path = func(rank, _ int) string { return []string{"log", "link"}[rank] }
	l.refuses(2, func(*rank) {}, mpi.ErrInvalid, "a lower rank writes too")
	l.cfg.Resume = ckpt.ResumeNever
	l.refuses(2, func(*rank) {}, mpi.ErrInvalid, "a lower rank writes too")
}

func TestAnOutputOfAnotherLiveJobIsRefused(t *testing.T) {
	l := newLogger(t, false)
	runJob(t, l.cfg, 1, func(r *rank) {
		l.declare(r)
		get(r.Restore(r.ctx))
		l.cfg.Dir = t.TempDir()
		l.refuses(1, func(*rank) {}, mpi.ErrInvalid, "another job")
	})
}

func TestBadOutputsAreRefused(t *testing.T) {
	l := newLogger(t, false)
	runJob(t, l.cfg, 1, func(r *rank) {
		l.declare(r)
		refused := func(name, path, text string) {
			_, err := r.Output(name, path)
			fails(err, mpi.ErrInvalid, text)
		}
		refused("log", l.dir+"/b", "already")
		refused("b", l.dir+"/./log", "both the file")
		refused("b", l.dir, "not a regular file")
		refused("b", os.DevNull, "not a regular file")
		refused("b", "s3://bucket/log", "URL")
		fails(r.Close(r.ctx), mpi.ErrInvalid, "never called Restore")
	})
	runJob(t, l.cfg, 1, func(r *rank) {
		log, _ := l.declare(r)
		r.save() // with no Restore
		_, err := r.Output("b", l.dir+"/b")
		fails(err, mpi.ErrInvalid, "before Restore")
		must(r.Close(r.ctx))
		_, err = io.WriteString(log, "late")
		fails(err, fs.ErrClosed)
	})
	equal("the files", map[string]string{"log": "header"}, l.files())
}

func TestAnOutputThatIsMeddledWithFailsSaveAndCloseOnEveryRank(t *testing.T) {
	for text, meddle := range map[string]func(*logger){
		"removed":                   func(l *logger) { must(os.Remove(l.dir + "/log")) },
		"replaced":                  func(l *logger) { l.write("new", "header\n"); must(os.Rename(l.dir+"/new", l.dir+"/log")) },
		"changed from 7 bytes to 0": func(l *logger) { l.write("log", "") },
	} {
		t.Run(text, func(t *testing.T) {
			l := newLogger(t, false)
			runJob(t, l.cfg, 2, func(r *rank) {
				l.declare(r)
				get(r.Restore(r.ctx))
				r.save()
				if r.me == 0 {
					meddle(l)
				}
				for _, err := range []error{r.Save(r.ctx), r.Close(r.ctx)} {
					equal(fmt.Sprint("the error ", err), true, strings.Contains(fmt.Sprint(err), "has been "+text))
				}
			})
			l.run(2, "a", 1)
			equal("the log", "header a1", l.files()["log"])
		})
	}
}

func TestAReplacementWritesEachLineOnce(t *testing.T) {
	t.Parallel()
	root := memoryDir(t)
	sim.Seeds(t, 16, func(seed uint64) error {
		p := &plague{dir: filepath.Join(root, fmt.Sprint(seed))}
		cfg := ckpt.Config{Dir: filepath.Join(p.dir, "ckpt"), Async: seed&8 != 0}
		result, err := sim.Run(sim.Config{Seed: seed, Ranks: 2, Calm: true, Replay: true}, func(ctx context.Context, r *sim.Rank) error {
			m, step := get(ckpt.Open(ctx, r.World, cfg)), 0
			path := filepath.Join(p.dir, fmt.Sprint("log-", r.Number()))
			log := get(m.Output("log", path))
			must(m.Protect("step", &step))
			get(io.WriteString(log, "header"))
			get(m.Restore(ctx))
			for step < 9 {
				step++
				get(fmt.Fprint(log, " ", get(mpi.AllreduceOne(ctx, r.World, step, mpi.Max))))
				if r.Incarnation() == 0 && r.Number() == int(seed%2) && step == []int{2, 5, 8, 9}[seed/2%4] {
					r.Sleep(time.Second)
					p.unlock()
					if seed%3 == 0 { // its disk goes with it
						must(os.Remove(path))
					}
					r.Kill(0, sim.WithProof)
				}
				if save, _, err := m.Due(ctx); err != nil {
					return err
				} else if save || step%3 == 0 {
					must(m.Save(ctx))
				}
			}
			must(m.Close(ctx))
			equal("the log", "header 1 2 3 4 5 6 7 8 9", string(get(os.ReadFile(path))))
			return nil
		})
		if err == nil && (len(result.Killed) == 0 || result.FellBack != "") {
			err = fmt.Errorf("after the deaths %v it fell back with %q", result.Killed, result.FellBack)
		}
		return err
	})
}
