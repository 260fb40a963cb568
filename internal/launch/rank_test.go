package launch

import (
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/railyard-mpi/railyard/bootstrap"
	"github.com/railyard-mpi/railyard/internal/launch/binding"
)

// roleVariable makes the test binary a rank, which plays one of the roles below.
const roleVariable = "LAUNCH_TEST_ROLE"

func TestMain(m *testing.M) {
	role := os.Getenv(roleVariable)
	if role == "" {
		m.Run()
		return
	}
	log.SetFlags(0)
	if os.Getenv("LAUNCH_TEST_PMI") != "" {
		os.Unsetenv("RAILYARD_LAUNCHER_FD")
	}
	rank, _ := strconv.Atoi(os.Getenv("PMI_RANK"))
	roles[role](rank)
	syscall.Exit(0) // os.Exit would wait a second under the race detector
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// join gets as far as checking every card.
func join() bootstrap.Bootstrap {
	ctx := context.Background()
	b, err := bootstrap.Detect(ctx, nil)
	must(err)
	job := b.Job()
	card := func(rank int) string { return fmt.Sprintf("%d of %d %x %v", rank, job.Size, job.Secret, true) }
	must(b.Put(ctx, fmt.Appendf(nil, "%d of %d %x %v", job.Rank, job.Size, job.Secret, job.OneMachine)))
	must(b.Fence(ctx))
	for rank := range job.Size {
		cards, err := b.Get(ctx, []int{rank})
		must(err)
		if string(cards[0]) != card(rank) {
			log.Fatalf("got the card %q, want %q", cards[0], card(rank))
		}
	}
	return b
}

func leave(b bootstrap.Bootstrap) { must(b.Close(context.Background())) }

func watch(b bootstrap.Bootstrap) <-chan bootstrap.Notice {
	notices := make(chan bootstrap.Notice, b.Job().Size)
	b.(bootstrap.Watcher).Watch(func(n bootstrap.Notice) { notices <- n })
	return notices
}

// goAway ends a rank in the way that its first argument names.
func goAway(b bootstrap.Bootstrap) {
	switch os.Args[1] {
	case "kill":
		must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	case "abort":
		must(b.Abort(7, "bad\ninput"))
		syscall.Exit(1)
	case "close":
		leave(b)
		syscall.Exit(0)
	case "close-and-fail":
		leave(b)
		syscall.Exit(5)
	}
	code, err := strconv.Atoi(os.Args[1])
	must(err)
	syscall.Exit(code)
}

// childOfARank runs this program again, with a socket at every number that the
// launcher uses.
func childOfARank() {
	pair, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	must(err)
	stranger := os.NewFile(uintptr(pair[0]), "stranger")
	child := exec.Command(os.Args[0])
	child.Env, child.Stdout = append(os.Environ(), roleVariable+"=try"), os.Stdout
	child.ExtraFiles = []*os.File{stranger, stranger, stranger}
	must(child.Run())
}

var roles = map[string]func(rank int){
	"join":  func(int) { leave(join()) },
	"obey":  obey,
	"stall": stallAndRecover,
	"try": func(int) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		_, err := bootstrap.Detect(ctx, nil)
		fmt.Println(err)
	},
	"again": func(int) {
		b := join()
		_, err := bootstrap.Detect(context.Background(), nil)
		fmt.Println(err)
		childOfARank()
		leave(b)
	},
	"cpus": func(int) { fmt.Println(runtime.NumCPU(), binding.Allowed()) },

	// Rank 1 goes, and the others print what they are told.
	"witness": func(rank int) {
		b := join()
		if rank == 1 {
			goAway(b)
		}
		for n := range watch(b) {
			if n.Rank == 1 {
				fmt.Println(map[bootstrap.NoticeKind]string{bootstrap.Died: "died:", bootstrap.Left: "left"}[n.Kind] + n.Reason)
				break
			}
		}
		if len(os.Args) > 2 {
			must(b.Abort(9, "cannot go on"))
		}
		leave(b)
	},
	// Rank 1 goes, and the others wait for ever.
	"deserter": func(rank int) {
		if b := join(); rank == 1 {
			goAway(b)
		}
		time.Sleep(time.Hour)
	},
	// Rank 1 goes before the fence.
	"absent": func(rank int) {
		if rank == 1 {
			goAway(nil)
		}
		join()
	},
	// Rank 1 goes. The others learn of it before the launcher can, from a named
	// pipe as they would from a transport, and fail at once.
	"domino": func(rank int) {
		pipe, err := os.OpenFile(os.Args[2], map[bool]int{true: os.O_RDWR, false: os.O_RDONLY}[rank == 1], 0)
		must(err)
		b := join()
		if rank == 1 {
			defer pipe.Close()
			goAway(b)
		}
		_, err = io.ReadAll(pipe)
		must(err)
		if os.Args[3] == "abort" {
			must(b.Abort(1, "a peer failed"))
		}
		syscall.Exit(1)
	},
}
