package shm

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/railyard-mpi/railyard/btl"
	"github.com/railyard-mpi/railyard/transports/shm/internal/cma"
	"github.com/railyard-mpi/railyard/transports/shm/internal/segment"
)

// The limits on frames. A message of up to pipelineLimit goes in frames of
// eagerLimit, so the receiver copies one out while the sender copies the next in.
const (
	maxPayload    = 2 * segment.BlockSize
	eagerLimit    = 8 << 10
	pipelineLimit = 64 << 10
)

// launcherVariable holds the pid of a launcher whose descendants are the ranks.
const launcherVariable = "RAILYARD_LAUNCHER_PID"

func open(_ context.Context, cfg *btl.Config) ([]btl.Module, error) {
	notes, noCMA := prepareCMA(cfg)
	own, err := newHome(cfg.Size, noCMA)
	if err != nil {
		return nil, err
	}
	board, err := newSwitchboard(cfg, own)
	if err != nil {
		return nil, errors.Join(err, own.close())
	}
	return []btl.Module{&module{
		info: btl.Info{
			Priority:      btl.PriorityNode,
			Latency:       100 * time.Nanosecond,
			Bandwidth:     10 << 30,
			Delivery:      btl.Durable,
			Intact:        true,
			Confidential:  true,
			SharesMemory:  true,
			Revocable:     true,
			Polled:        true,
			MaxPayload:    maxPayload,
			EagerLimit:    eagerLimit,
			PipelineLimit: pipelineLimit,
			Notes:         notes,
		},
		cfg:     cfg,
		home:    own,
		board:   board,
		peers:   make(map[int]*peer),
		outbox:  outbox{byRank: make([]*link, cfg.Size), blocks: own.segment.Pool()},
		inbox:   inbox{header: own.segment.Header()},
		regions: newRegions(own),
	}}, nil
}

// prepareCMA returns what a user should know of CMA here, and why it cannot be
// used at all, if so. Whether it reaches a peer is probed as their link opens.
func prepareCMA(cfg *btl.Config) (notes []string, unusable error) {
	scope := cma.YamaScope()
	switch {
	case !cfg.Settings.Bool(cmaSetting):
		unusable = errors.New("RAILYARD_SHM_CMA is off")
	case scope == "3":
		unusable = errors.New("kernel.yama.ptrace_scope is 3")
	default:
		if read, _ := cma.Probe(os.Getpid(), cma.OwnCookie()); read != nil {
			unusable = fmt.Errorf("the kernel or a seccomp filter refuses it: %w", read)
		}
	}
	if unusable != nil {
		return []string{fmt.Sprintf("CMA is off (%v): long messages are copied twice unless they are sent from Alloc memory", unusable)}, unusable
	}

	notes = []string{"CMA works: long messages are copied once"}
	switch err := admitLauncher(cfg.Settings); {
	case scope == "2":
		notes[0] = "CMA works only between ranks with CAP_SYS_PTRACE: kernel.yama.ptrace_scope is 2"
	case scope == "1" && err != nil:
		notes[0] = fmt.Sprintf("CMA works only between ranks with CAP_SYS_PTRACE: kernel.yama.ptrace_scope is 1, and %v", err)
	}
	return notes, nil
}

// admitLauncher lets the launcher's other children reach this process.
func admitLauncher(settings btl.Values) error {
	text, _ := settings.LookupEnv(launcherVariable)
	if text == "" {
		return errors.New("the rank was not started by railyard run")
	}
	pid, err := strconv.ParseInt(text, 10, 32)
	if err != nil || pid <= 0 {
		return fmt.Errorf("%s is %q, which is not a pid", launcherVariable, text)
	}
	return cma.Admit(int(pid))
}
