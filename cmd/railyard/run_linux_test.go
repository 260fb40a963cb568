package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/railyard-mpi/railyard/internal/testing/testenv"
)

func openTerminal(t *testing.T) (keyboard, terminal *os.File) {
	t.Helper()
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		testenv.Unavailable(t, "no pseudo-terminal: "+err.Error())
	}
	keyboard = os.NewFile(uintptr(fd), "keyboard")
	t.Cleanup(func() { keyboard.Close() })
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		terminal, err = os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	}
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { terminal.Close() })
	return keyboard, terminal
}

func TestAUserAtATerminalSeesThePromptAnswersAndInterrupts(t *testing.T) {
	keyboard, terminal := openTerminal(t)
	cmd := exec.Command("railyard", "run", "-n", "2", "sh", "-c",
		`[ $PMI_RANK = 0 ] && printf "name? " && read name && echo "hello $name" && cat && echo "no more"; exec sleep 300`)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Process.Kill() })

	_ = keyboard.SetDeadline(time.Now().Add(time.Minute))
	var screen []byte
	for _, step := range [][2]string{{"name? ", "Ada\n"}, {"hello Ada", "\x04"}, {"no more", "\x03"}, {"ended by signal 2", ""}} {
		for buffer := make([]byte, 256); !bytes.Contains(screen, []byte(step[0])); {
			n, err := keyboard.Read(buffer)
			screen = append(screen, buffer[:n]...)
			if err != nil {
				t.Fatalf("waiting for %q after %q: %v", step[0], screen, err)
			}
		}
		if _, err := keyboard.WriteString(step[1]); err != nil {
			t.Fatal(err)
		}
	}
	_ = cmd.Wait()
	if cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("the launcher ended with %v", cmd.ProcessState)
	}
}
