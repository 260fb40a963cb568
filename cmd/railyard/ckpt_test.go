package main

import (
	"os"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// These scripts start with a copy of the store's fixture, in dir and cache.
func TestCheckpointScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata/ckpt",
		Setup: func(env *testscript.Env) error {
			prepare(env)
			return os.CopyFS(env.WorkDir, os.DirFS("../../ckpt/store/testdata/v1"))
		},
	})
}
