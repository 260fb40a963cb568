package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/railyard-mpi/railyard/internal/testing/guest/plan"
)

const (
	qemu       = "qemu-system-x86_64"
	modulePath = "github.com/railyard-mpi/railyard"
)

// builds holds the go command that makes each program of the guest.
var builds = map[string][]string{
	"/init":   {"build", modulePath + "/internal/testing/guest/boot"},
	railyard:  {"build", modulePath + "/cmd/railyard"},
	probe:     {"build", modulePath + "/internal/testing/guest/probe"},
	xpmemTest: {"test", "-c", modulePath + "/transports/xpmem"},
}

// play boots a guest, and returns an error unless its every step passes.
func play(ctx context.Context, s scenario, o options) error {
	if _, err := exec.LookPath(qemu); err != nil {
		return fmt.Errorf("install Debian's qemu-system-x86: %w", err)
	}
	k, err := findKernel(ctx, o.kernel, s.foreign)
	if err != nil {
		return err
	}
	if len(o.command) > 0 {
		s.checks = []plan.Step{{Args: o.command}}
	}
	s.Steps = append(s.Steps, s.checks...)
	work, err := os.MkdirTemp("", "guest")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	root, err := assemble(ctx, s, k, work)
	if err != nil {
		return err
	}
	fmt.Printf("guest: booting Linux %s\n", k.release)
	ctx, cancel := context.WithTimeoutCause(ctx, o.limit, fmt.Errorf("the guest was still running after %v", o.limit))
	defer cancel()
	return boot(ctx, k, root)
}

// assemble builds the guest's root file system in work, and returns its file.
func assemble(ctx context.Context, s scenario, k *kernel, work string) (string, error) {
	// The railyard command loads libfabric, and so needs the host's C library.
	modules, err := k.loadOrder(append([]string{"virtio_pci", "9pnet_virtio", "9p"}, s.modules...))
	if err != nil {
		return "", err
	}
	if s.foreign != "" {
		modules = append(modules, s.foreign)
	}
	files := make(map[string]string) // here, by their names in the guest
	for i, file := range modules {
		s.Modules = append(s.Modules, fmt.Sprintf("/modules/%d-%s", i, filepath.Base(file)))
		files[s.Modules[i]] = file
	}
	for name, args := range builds {
		if name != "/init" && !slices.ContainsFunc(s.Steps, func(step plan.Step) bool { return slices.Contains(step.Args, name) }) {
			continue
		}
		files[name] = filepath.Join(work, filepath.Base(name))
		build := exec.CommandContext(ctx, "go", slices.Insert(slices.Clone(args), 1, "-ldflags=-s", "-o", files[name])...)
		build.Env = append(os.Environ(), "GOOS=linux", "GOARCH=amd64", "CGO_ENABLED=0")
		if _, err := output(build); err != nil {
			return "", err
		}
	}

	var root initramfs
	for _, dir := range []string{"/bin", "/etc", "/modules"} {
		root.add(dir, modeDirectory, nil)
	}
	for name, file := range files {
		content, err := os.ReadFile(file)
		if err != nil {
			return "", err
		}
		root.add(name, modeFile, content)
	}
	text, err := json.Marshal(s.Plan)
	if err != nil {
		return "", err
	}
	root.add(plan.File, modeFile, text)
	file := filepath.Join(work, "initramfs")
	return file, os.WriteFile(file, root.finish(), 0o600)
}

// boot runs a guest that has no network card and no disk, and can write nothing
// of the host's. A fault in its kernel ends it at once.
func boot(ctx context.Context, k *kernel, root string) error {
	cmd := exec.CommandContext(ctx, qemu,
		"-accel", "tcg,thread=multi", "-cpu", "max", "-smp", "2", "-m", "2048",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-virtfs", "local,path=/usr,readonly=on,security_model=none,multidevs=remap,mount_tag="+plan.HostTag,
		"-kernel", k.image, "-initrd", root,
		"-append", "console=ttyS0 quiet oops=panic panic=-1 mitigations=off")
	cmd.Stderr = os.Stderr
	console, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return err
	}
	passed := relay(os.Stdout, console)
	switch err := cmd.Wait(); {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case err != nil:
		return fmt.Errorf("%s: %w", qemu, err)
	case !passed:
		return errors.New("a step failed, or the guest crashed: see above")
	}
	return nil
}

// relay copies the console to its end, and reports whether the guest passed.
func relay(out io.Writer, console io.Reader) (passed bool) {
	for r := bufio.NewReader(console); ; {
		line, _, err := r.ReadLine()
		if err != nil {
			return passed
		}
		text := strings.TrimRight(string(line), "\r")
		fmt.Fprintln(out, text)
		passed = passed || text == plan.Passed
	}
}
