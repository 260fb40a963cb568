package ofi

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/railtest"
)

// raceDetector makes sync.Pool drop things, so that purego allocates.
var raceDetector = func() bool {
	info, _ := debug.ReadBuildInfo()
	return slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}()

func TestGoKeepsItsSignals(t *testing.T) {
	test := func(t *testing.T, j *railtest.Job, _, _ *module) {
		pass(j, 0, 1)
		func() {
			defer func() {
				if _, ok := recover().(runtime.Error); !ok {
					t.Error("a nil dereference did not panic")
				}
			}()
			var nothing [2]*int
			t.Log(*nothing[os.Getpid()%2])
		}()
		for _, sig := range []unix.Signal{unix.SIGINT, unix.SIGTERM, unix.SIGUSR2} {
			caught := make(chan os.Signal, 1)
			signal.Notify(caught, sig)
			must(t, unix.Kill(os.Getpid(), sig))
			if got := <-caught; got != sig {
				t.Errorf("got %v, want %v", got, sig)
			}
			signal.Stop(caught)
		}
		pass(j, 1, 0)
	}
	onEachProvider(t, test)
	on(t, "opx", test)
}

// libfabric offers psm2 first, which would end the process here.
func TestOmniPathOutlivesAPeerThatDoesNotAnswer(t *testing.T) {
	on(t, "omni-path", func(t *testing.T, j *railtest.Job, a, b *module) {
		j.Ranks[1].Stop()
		must(t, b.Close())
		_, err := a.Send(1, &btl.Frame{Header: []byte{1}})
		must(t, err)
		j.Until("the failure", func() bool { return j.Ranks[0].Log().Failures != nil })
	})
}

// Other tests turn the cache off for the whole process.
func TestCXIKeepsItsCache(t *testing.T) {
	const alone = "OFI_TEST_ALONE"
	needFake(t)
	if os.Getenv(alone) == "" {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), alone+"=1")
		if out, err := child.CombinedOutput(); err != nil {
			t.Errorf("%v\n%s", err, out)
		}
		return
	}
	made := fakeNumber(t, "registrations")
	runJob(t, "cxi", sendRepeatedly(1, long))
	if uncached := fakeNumber(t, "uncached_maps").Load(); uncached != 0 || made.Load() != 0 {
		t.Errorf("it mapped %d buffers without its cache, and was given %d of the program's", uncached, made.Load())
	}
}

func segmentsOf(pid int) []string {
	files, _ := filepath.Glob(fmt.Sprintf("/dev/shm/railyard-ofi-*-%d:*", pid))
	return files
}

func TestNothingIsLeftInDevShm(t *testing.T) {
	const victim = "OFI_TEST_VICTIM"
	m := mustOpen(t, "shm", 0)
	if os.Getenv(victim) != "" {
		fmt.Println("segments:", len(segmentsOf(os.Getpid())))
		must(t, unix.Kill(os.Getpid(), unix.SIGKILL))
		select {}
	}
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), victim+"=1")
	if out, err := child.CombinedOutput(); err == nil || !strings.Contains(string(out), "segments: 1") {
		t.Errorf("the victim said %q, %v", out, err)
	}
	if len(segmentsOf(os.Getpid())) != 1 {
		t.Error("the segment of a living process was removed")
	}
	must(t, m.Close())
	if left := append(segmentsOf(child.Process.Pid), segmentsOf(os.Getpid())...); left != nil {
		t.Errorf("left behind: %v", left)
	}
}
