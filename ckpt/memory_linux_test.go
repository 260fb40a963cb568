package ckpt_test

import (
	"errors"
	"runtime"
	"syscall"
	"testing"

	"github.com/railyard-mpi/railyard/ckpt"
	"github.com/railyard-mpi/railyard/ckpt/store"
	"github.com/railyard-mpi/railyard/internal/testing/memorytest"
)

func TestAVariableTooLargeToRestoreIsAnErrorAndNotDamage(t *testing.T) {
	const size = 48 << 20
	for name, variables := range map[string]func() (saved, restored any){
		"slice":   func() (any, any) { return new(make([]byte, size)), new([]byte) },
		"encoded": func() (any, any) { return &[][]byte{make([]byte, size)}, new([][]byte) },
	} {
		t.Run(name, func(t *testing.T) {
			if !memorytest.Isolate(t) {
				return
			}
			cfg := ckpt.Config{Dir: t.TempDir()}
			saved, restored := variables()
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect("data", saved))
				r.save()
			})
			runJob(t, cfg, 1, func(r *rank) {
				must(r.Protect("data", restored))
				memorytest.LimitData(t, size/2)
				_, err := r.Restore(r.ctx)
				fails(err, syscall.ENOMEM)
				equal("its being damage", false, errors.Is(err, store.ErrDamaged))
			})
			runtime.KeepAlive(saved) // or its memory would serve
		})
	}
}
