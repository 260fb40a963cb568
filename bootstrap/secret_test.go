package bootstrap

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/launch/control"
)

func secretFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func podEnv(address, index, secretFile string) string {
	return "RAILYARD_SIZE=4 RAILYARD_ROOT=" + address + " JOB_COMPLETION_INDEX=" + index + " RAILYARD_SECRET_FILE=" + secretFile
}

func TestPodsJoinByIndexAndSecretFile(t *testing.T) {
	root := startRoot(t.Context(), listen(t), 4)
	succeed(t,
		start(t.Context(), podEnv(root.address, "1", secretFile(t, "open-sesame"))),
		start(t.Context(), podEnv(root.address, "2", secretFile(t, "open-sesame\n"))),
		start(t.Context(), "RAILYARD_RANK=3 "+podEnv(root.address, "1", secretFile(t, "open-sesame\r\n"))),
		root.done)
}

func TestABadSecretFileIsNamed(t *testing.T) {
	pipe := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(pipe, 0o600); err != nil {
		t.Fatal(err)
	}
	for path, want := range map[string]string{
		secretFile(t, " \n"): "is empty",
		secretFile(t, strings.Repeat("x", control.MaxSecret+1)): "more than 4096 bytes",
		filepath.Join(t.TempDir(), "absent"):                    "no such file",
		t.TempDir():                                             "is a directory",
		pipe:                                                    "is empty",
	} {
		_, err := Detect(t.Context(), envOf(podEnv("127.0.0.1:1", "1", path)))
		wantError(t, err, "RAILYARD_SECRET_FILE", path, want)
	}

	silent, err := os.OpenFile(pipe, os.O_RDWR, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer silent.Close()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := control.ReadSecret(ctx, pipe); !errors.Is(err, context.Canceled) && !errors.Is(err, unix.EAGAIN) {
		t.Errorf("a pipe that stays silent gave %v", err)
	}
}
