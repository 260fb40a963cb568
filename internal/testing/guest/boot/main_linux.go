// Command boot is the first process of a Linux guest. It sets the machine up,
// runs the steps of its plan, and turns the machine off.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/guest/plan"
)

// user is the ordinary user, who has no capability.
const user = 1000

func main() {
	log.SetFlags(0)
	log.SetPrefix("guest: ")
	var p plan.Plan
	text, err := os.ReadFile(plan.File)
	if err != nil || os.Getpid() != 1 {
		log.Fatal("this program is only for the guest runner to boot")
	}
	if err = json.Unmarshal(text, &p); err == nil {
		err = setUp(&p)
	}
	if err == nil {
		for _, step := range p.Steps {
			err = errors.Join(err, run(step, p.Env))
		}
	}
	if err != nil {
		log.Print(err)
	} else {
		fmt.Println(plan.Passed)
	}
	_ = unix.IoctlSetInt(unix.Stdout, unix.TCSBRK, 1) // tcdrain; a line that is lost counts as a failure
	log.Fatal(unix.Reboot(unix.LINUX_REBOOT_CMD_POWER_OFF))
}

func setUp(p *plan.Plan) error {
	for _, m := range [][2]string{{"proc", "/proc"}, {"sysfs", "/sys"}, {"devtmpfs", "/dev"}, {"tmpfs", "/dev/shm"}, {"tmpfs", "/tmp"}} {
		if err := mount(m[0], m[1], m[0], 0, ""); err != nil {
			return err
		}
	}
	for _, file := range p.Modules {
		if err := load(file); err != nil {
			return fmt.Errorf("loading %s: %w", file, err)
		}
	}
	errs := []error{
		os.Symlink("/proc/self/fd", "/dev/fd"),
		os.WriteFile("/etc/hosts", []byte("127.0.0.1 localhost\n"), 0o644),
		unix.Sethostname([]byte("localhost")),
		unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: unix.RLIM_INFINITY, Max: unix.RLIM_INFINITY}),
		raiseLoopback(),
		mount(plan.HostTag, "/usr", "9p", unix.MS_RDONLY, "trans=virtio,cache=loose,msize=512000"),
		os.Symlink("usr/lib", "/lib"),
		os.Symlink("usr/lib64", "/lib64"),
	}
	for file, text := range p.Write {
		errs = append(errs, os.MkdirAll(filepath.Dir(file), 0o755), os.WriteFile(file, []byte(text), 0o644))
	}
	for _, pattern := range p.Share {
		errs = append(errs, share(pattern))
	}
	return errors.Join(errs...)
}

func mount(source, dir, kind string, flags uintptr, options string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return os.NewSyscallError("mount "+dir, unix.Mount(source, dir, kind, flags, options))
}

func load(file string) error {
	image, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	return unix.InitModule(image, "")
}

func share(pattern string) error {
	files, err := filepath.Glob(pattern)
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("there is no %s", pattern)
	}
	for _, file := range files {
		err = errors.Join(err, os.Chmod(file, 0o666))
	}
	return err
}

func raiseLoopback() error {
	socket, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(socket)
	request, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	request.SetUint16(unix.IFF_UP)
	return unix.IoctlIfreq(socket, unix.SIOCSIFFLAGS, request)
}

func run(step plan.Step, env []string) error {
	var output bytes.Buffer
	cmd := exec.Command(step.Args[0], step.Args[1:]...)
	cmd.Dir, cmd.Env, cmd.WaitDelay = "/tmp", append([]string{"HOME=/tmp"}, env...), time.Second
	cmd.Stdout = io.MultiWriter(os.Stdout, &output)
	cmd.Stderr = cmd.Stdout
	prompt := "#"
	if !step.Root {
		prompt, cmd.SysProcAttr = "$", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: user, Gid: user}}
	}
	fmt.Printf("\n%s %v\n", prompt, cmd)
	err := cmd.Run()
	if err == nil && !bytes.Contains(output.Bytes(), []byte(step.Want)) {
		err = fmt.Errorf("the output lacks %q", step.Want)
	}
	if err != nil {
		return fmt.Errorf("FAIL %v: %w", cmd, err)
	}
	return nil
}
