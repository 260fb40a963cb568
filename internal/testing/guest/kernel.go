package main

import (
	"bytes"
	"context"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// A kernel is one of Debian's kernel packages, unpacked.
type kernel struct {
	release, image string
	modules        map[string]string // files, by the name of the module
}

// findKernel returns the kernel in dir, or else downloads the one for which a
// foreign module was built, or else Debian's current one.
func findKernel(ctx context.Context, dir, foreign string) (*kernel, error) {
	var release string
	if foreign != "" {
		magic, err := moduleInfo(foreign, "vermagic")
		if err != nil {
			return nil, err
		}
		release, _, _ = strings.Cut(magic, " ")
	}
	if dir == "" {
		var err error
		if dir, err = download(ctx, release); err != nil {
			return nil, fmt.Errorf("%w\nwithout apt, give -kernel an unpacked linux-image package", err)
		}
	}
	k, err := readKernel(dir)
	if err == nil && foreign != "" && k.release != release {
		err = fmt.Errorf("%s was built for Linux %s, but the kernel is %s", foreign, release, k.release)
	}
	return k, err
}

var (
	currentImage = regexp.MustCompile(`Depends: linux-image-(\S+)`)
	validRelease = regexp.MustCompile(`^[0-9][0-9a-z.+-]*$`)
)

// download unpacks a kernel package in the user's cache. Nothing is installed,
// so this machine's own boot is left alone.
func download(ctx context.Context, release string) (dir string, err error) {
	if release == "" {
		out, err := output(exec.CommandContext(ctx, "apt-cache", "depends", "linux-image-amd64"))
		m := currentImage.FindSubmatch(out)
		if m == nil {
			return "", errors.Join(errors.New("apt does not know the package linux-image-amd64"), err)
		}
		release = string(m[1])
	}
	if !validRelease.MatchString(release) {
		return "", fmt.Errorf("%q is not a release of Debian's kernel", release)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	cache = filepath.Join(cache, "railyard-guest")
	dir = filepath.Join(cache, release)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	if err := os.MkdirAll(cache, 0o755); err != nil {
		return "", err
	}
	work, err := os.MkdirTemp(cache, "partial")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	get := exec.CommandContext(ctx, "apt-get", "download", "linux-image-"+release)
	get.Dir = work
	if _, err := output(get); err != nil {
		return "", err
	}
	files, err := os.ReadDir(work)
	if err != nil || len(files) != 1 {
		return "", errors.Join(fmt.Errorf("apt-get downloaded %d files, and not one", len(files)), err)
	}
	root := filepath.Join(work, "root")
	if _, err := output(exec.CommandContext(ctx, "dpkg-deb", "--extract", filepath.Join(work, files[0].Name()), root)); err != nil {
		return "", err
	}
	return dir, os.Rename(root, dir)
}

// output runs a command, and puts what it printed in its error.
func output(cmd *exec.Cmd) ([]byte, error) {
	out, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%v: %w\n%s", cmd, err, bytes.TrimSpace(out))
	}
	return out, err
}

func readKernel(dir string) (*kernel, error) {
	k := &kernel{modules: make(map[string]string)}
	err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
		if release, ok := strings.CutPrefix(filepath.Base(file), "vmlinuz-"); ok {
			k.release, k.image = release, file
		} else if name, ok := strings.CutSuffix(filepath.Base(file), ".ko"); ok {
			k.modules[moduleName(name)] = file
		}
		return err
	})
	if err == nil && k.image == "" {
		err = fmt.Errorf("there is no vmlinuz in %s", dir)
	}
	return k, err
}

func moduleName(s string) string { return strings.ReplaceAll(s, "-", "_") }

// loadOrder returns the files of the named modules, each after those it needs.
func (k *kernel) loadOrder(names []string) (files []string, err error) {
	var seen []string
	var add func(name string) error
	add = func(name string) error {
		name = moduleName(name)
		if name == "" || slices.Contains(seen, name) {
			return nil
		}
		seen = append(seen, name)
		file := k.modules[name]
		if file == "" {
			return fmt.Errorf("kernel %s has no uncompressed module %s", k.release, name)
		}
		needs, err := moduleInfo(file, "depends")
		for need := range strings.SplitSeq(needs, ",") {
			err = errors.Join(err, add(need))
		}
		files = append(files, file)
		return err
	}
	for _, name := range names {
		err = errors.Join(err, add(name))
	}
	return files, err
}

// moduleInfo returns a field of what modinfo would print.
func moduleInfo(file, key string) (string, error) {
	f, err := elf.Open(file)
	if err != nil {
		return "", fmt.Errorf("%s is not a kernel module: %w", file, err)
	}
	defer f.Close()
	var fields []byte
	if section := f.Section(".modinfo"); section != nil {
		fields, err = section.Data()
	}
	for field := range bytes.SplitSeq(fields, []byte{0}) {
		if value, ok := bytes.CutPrefix(field, []byte(key+"=")); ok {
			return string(value), nil
		}
	}
	return "", errors.Join(fmt.Errorf("%s is not a kernel module: it has no %s", file, key), err)
}
