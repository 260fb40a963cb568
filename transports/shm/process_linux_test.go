package shm

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

// cardVariable holds the parent's card, and marks a process as the child.
const cardVariable = "SHM_TEST_PARENT"

// withChild runs a test as two processes: rank 0 here, and rank 1 in a child
// that runs the same test. If the parent does not kill it, the child must pass.
func withChild(t *testing.T, beforeOpen func(*testing.T), child func(*rank), parent func(r *rank, kill func())) {
	peer := func(number int, card string) btl.Peer {
		decoded, err := hex.DecodeString(strings.TrimSpace(card))
		if err != nil {
			t.Fatalf("the other process said %q", card)
		}
		return btl.Peer{Rank: number, Node: "a", Cards: [][]byte{decoded}}
	}
	if card := os.Getenv(cardVariable); card != "" {
		if beforeOpen != nil {
			beforeOpen(t)
		}
		r := newRank(t, 1, 2)
		r.meet(peer(0, card))
		fmt.Printf("%x\n", r.Card())
		child(r)
		return
	}

	t.Setenv(launcherVariable, strconv.Itoa(os.Getpid()))
	r := newRank(t, 0, 2)
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=1m")
	cmd.Env = append(os.Environ(), fmt.Sprintf("%s=%x", cardVariable, r.Card()), "GORACE=atexit_sleep_ms=0")
	cmd.Stderr = os.Stderr
	pipe, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	output, killed := bufio.NewReader(pipe), false
	defer func() {
		r.close()
		said, _ := output.ReadString(0)
		if err := cmd.Wait(); err != nil && !killed {
			t.Errorf("the child: %v\n%s", err, said)
		}
	}()
	card, _ := output.ReadString('\n')
	r.meet(peer(1, card))
	parent(r, func() {
		killed = true
		if err := cmd.Process.Kill(); err != nil {
			t.Error(err)
		}
	})
}

// next waits for a frame, and returns its header.
func (r *rank) next() []byte {
	r.t.Helper()
	r.until("a frame", func() bool { return len(r.frames)+len(r.failures) > 0 })
	if len(r.frames) == 0 {
		r.t.Fatal(r.failures)
	}
	header := r.frames[0].header
	r.frames = r.frames[1:]
	return header
}

// lend sends the other rank the key of a new region.
func (r *rank) lend(buf []byte) {
	key := r.register(buf, btl.Readable|btl.Writable)
	r.send(1-r.cfg.Rank, key[:], nil)
}

// needCMAToChild skips a test where the system keeps processes apart.
func (r *rank) needCMAToChild() {
	r.send(1, []byte{0}, nil)
	if err := r.peers[1].link.remote.noRead; err != nil {
		testenv.Unavailable(r.t, err.Error())
	}
}

// forbidCMA does to this process what a container's seccomp filter does.
func forbidCMA(t *testing.T) {
	const load, equal, end = unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, unix.BPF_RET | unix.BPF_K
	filter := []unix.SockFilter{
		{Code: load},
		{Code: equal, K: unix.SYS_PROCESS_VM_READV, Jt: 2},
		{Code: equal, K: unix.SYS_PROCESS_VM_WRITEV, Jt: 1},
		{Code: end, K: unix.SECCOMP_RET_ALLOW},
		{Code: end, K: unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)},
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		t.Fatal(err)
	}
	if _, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, unix.SECCOMP_FILTER_FLAG_TSYNC,
		uintptr(unsafe.Pointer(&program))); errno != 0 {
		t.Fatal(errno)
	}
}

func TestProcessesCopyEachOthersMemory(t *testing.T) {
	testenv.NeedCMA(t)
	content := pattern(4*mebibyte + 1)
	withChild(t, nil, func(r *rank) {
		r.lend(r.memory(content, true))
		r.lend(content)
		for len(r.failures) == 0 { // It helps, unless it has no processor.
			r.Poll()
		}
	}, func(r *rank, _ func()) {
		r.needCMAToChild()
		for _, key := range []btl.Key{btl.Key(r.next()), btl.Key(r.next())} {
			for round := range 10 {
				buf := r.memory(make([]byte, len(content)), round%2 == 0)
				if err := r.get(1, buf, key, 0); err != nil || !bytes.Equal(buf, content) {
					t.Fatalf("round %d: wrong bytes, or error %v", round, err)
				}
			}
			got := make([]byte, 3)
			if err := errors.Join(r.put(1, []byte{1, 2, 3}, key, 9), r.get(1, got, key, 9)); err != nil || !bytes.Equal(got, []byte{1, 2, 3}) {
				t.Errorf("read back %v, with error %v", got, err)
			}
		}
	})
}

func TestDeathIsProvedAfterTheLastFrames(t *testing.T) {
	const frames = 100
	withChild(t, nil, func(r *rank) {
		for range frames {
			r.send(0, []byte{1}, nil)
		}
		r.offer(0, &btl.Frame{Header: []byte{1}, Payload: pattern(maxPayload), More: true})
		os.Exit(0)
	}, func(r *rank, _ func()) {
		wantScope(t, r.failure(), btl.ScopePeer)
		if len(r.frames) != frames+1 || !bytes.Equal(r.frames[frames].payload, pattern(maxPayload)) {
			t.Errorf("%d frames came before the proof, or the last differs", len(r.frames))
		}
		_, err := r.Send(1, &btl.Frame{Header: []byte{1}})
		wantScope(t, err, btl.ScopePeer)
	})
}

func TestOwnerKilledInMidCopyFailsTheGet(t *testing.T) {
	withChild(t, nil, func(r *rank) {
		r.lend(r.memory(pattern(mebibyte), true))
		await(r.peers[0].link.in.Ready)
		r.stall(0)
		r.send(0, []byte{1}, nil)
		r.until("the parent's end", func() bool { return len(r.failures) > 0 })
	}, func(r *rank, kill func()) {
		started := r.Get(1, r.memory(make([]byte, mebibyte), true), btl.Key(r.next()), 0, 1)
		await(r.peers[1].beingHelped)
		r.next()
		if r.isDone(1) {
			t.Error("the Get ended while the owner had a piece")
		}
		kill()
		if r.outcome(1, started) == nil {
			t.Error("the Get succeeded without its second half")
		}
		wantScope(t, r.failure(), btl.ScopePeer)
	})
}

func TestCMARefusedFromTheStart(t *testing.T) {
	testenv.NeedCMA(t)
	withChild(t, forbidCMA, func(r *rank) {
		if note := r.Info().Notes[0]; !strings.Contains(note, "CMA is off") {
			t.Errorf("the note is %q", note)
		}
		_, err := r.Register(make([]byte, 8), btl.Readable)
		wantScope(t, err, btl.ScopeOperation)
		r.lend(r.memory(pattern(mebibyte), true))
		wantScope(t, r.failure(), btl.ScopePath)
	}, func(r *rank, _ func()) {
		buf := make([]byte, mebibyte)
		if err := r.get(1, buf, btl.Key(r.next()), 0); err != nil || !bytes.Equal(buf, pattern(mebibyte)) {
			t.Errorf("Get of Alloc memory: wrong bytes, or error %v", err)
		}
	})
}

func TestCMARefusedLater(t *testing.T) {
	testenv.NeedCMA(t)
	content := pattern(sharedSize)
	withChild(t, nil, func(r *rank) {
		r.needCMA()
		r.next()
		key, buf := btl.Key(r.next()), make([]byte, 8)
		if err := r.get(0, buf, key, 0); err != nil {
			t.Errorf("before the filter: %v", err)
		}
		forbidCMA(t)
		l := r.peers[0].link
		wantScope(t, r.get(0, buf, key, 0), btl.ScopeOperation)
		if !errors.Is(l.remote.noRead, unix.EPERM) {
			t.Errorf("the refusal is remembered as %v", l.remote.noRead)
		}

		r.lend(content)
		await(l.in.Ready)
		r.Poll()
		if !errors.Is(l.remote.noWrite, unix.EPERM) {
			t.Errorf("helping ended in %v", l.remote.noWrite)
		}
		r.send(0, []byte{1}, nil)
		wantScope(t, r.failure(), btl.ScopePath)
	}, func(r *rank, _ func()) {
		r.needCMAToChild()
		r.lend(content)
		buf := make([]byte, sharedSize)
		started := r.Get(1, buf, btl.Key(r.next()), 0, 1)
		await(r.peers[1].link.in.Ready) // The child has tried to help.
		if err := r.outcome(1, started); err != nil || !bytes.Equal(buf, content) {
			t.Errorf("wrong bytes, or error %v", err)
		}
	})
}
